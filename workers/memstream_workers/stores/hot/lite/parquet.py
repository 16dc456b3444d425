"""Takes pyarrow.parquet's place for Lite's data files, whose flush blocks every other call."""

from typing import Any

import pyarrow.parquet as pq


def write_table(table: Any, path: str) -> None:
    """Keys, texts and vectors seldom repeat, and Lite reads a file whole."""
    pq.write_table(table, path, use_dictionary=False, write_statistics=False)


def read_table(path: str) -> Any:
    """For a small file, a dataset and its threads cost more than the reading."""
    with pq.ParquetFile(path) as file:
        return file.read(use_threads=False)
