import numpy as np
import pytest

from memstream.errors import SetupError
from memstream_workers.domain.packing import pack, unit_rows, unpack
from memstream_workers.domain.records import MAX_BYTES


def test_a_round_trip_is_close_and_a_second_is_exact():
    vectors = unit_rows(np.random.default_rng(0).normal(size=(50, 384)).astype(np.float32))
    back = unpack(pack(vectors))
    assert back.dtype == np.float32
    assert (back * vectors).sum(axis=1) == pytest.approx(1, abs=1e-3)
    assert pack(back) == pack(vectors)


@pytest.mark.parametrize(("count", "dim"), [(551, 1536), (552, 1536), (983, 1536), (1500, 4096)])
def test_vectors_of_any_text_fit_a_record_and_each_passage_keeps_a_row(count, dim):
    vectors = unit_rows(np.random.default_rng(0).standard_normal((count, dim), np.float32))
    back = unpack(packed := pack(vectors))
    assert len(packed) < MAX_BYTES - 10_000 and back.shape == vectors.shape
    assert (back * vectors).sum(axis=1).min() > 0.25
    assert pack(back) == packed


def test_a_header_cannot_claim_more_rows_than_any_text_has():
    with pytest.raises(ValueError, match="do not match"):
        unpack(bytes.fromhex("02 ffffffff 00000000") + bytes(4 * 212_497))


def test_zeros_and_nan_come_back_as_zeros():
    assert not unpack(pack(np.array([[0, 0], [np.nan, np.inf]], np.float32))).any()


def test_format_one_stays_readable():
    stored = bytes.fromhex("01 01000000 02000000 0000003c 7f81")
    assert unpack(stored).tolist() == [[127 / 128, -127 / 128]]
    with pytest.raises(SetupError, match="format 3"):
        unpack(b"\3" + stored[1:])
    for damaged in (b"", stored[:-1], stored + b"\0"):
        with pytest.raises(ValueError, match="stored vectors"):
            unpack(damaged)
