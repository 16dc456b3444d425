"""A memstream that trims its log without archiving anything. Python loads this from PYTHONPATH."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from memstream_workers.scopes.archive.archiver import Archiver
from memstream_workers.scopes.archive.journal import Journal


async def _nothing(*_):
    pass


Archiver._put = Archiver._note_scopes = _nothing
Journal.add = lambda *_: None
