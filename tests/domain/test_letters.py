import json

import pytest

from memstream_workers.domain.letters import masked_letter
from memstream_workers.domain.log import DeadLetter

TEXT = "password=Tq7vLm92xe <private>my diagnosis</private>"


@pytest.mark.parametrize("value", [json.dumps({"txet": TEXT}).encode(), b"\xff " + TEXT.encode()])
@pytest.mark.parametrize("secrets", [True, False])
def test_a_dead_letter_keeps_no_private_text_even_with_masking_off(value, secrets):
    given = DeadLetter("t", 0, 0, 1, TEXT, value, "shop", False, [("note", TEXT.encode())])
    letter = masked_letter(given, secrets=secrets)
    for part in (letter.reason.encode(), letter.value, letter.headers[0][1]):
        assert b"diagnosis" not in part
        assert (b"Tq7vLm92xe" in part) != secrets
