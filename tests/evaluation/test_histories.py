import json

import pytest

from evaluation.test_notes import counts, evaluate
from memstream import InvalidInput
from memstream_workers.evaluation.histories import read_histories

SAID = {
    "jazz": "I like jazz.",
    "chess": "I like chess.",
    "golf": "Golf, perhaps.",
    "hello": "Good morning!",
    "tea": "I like tea.",
    "end": "I don't like jazz any more.",
}


def write(folder, ended_by):
    files = {
        "events": [{"id": id_, "role": "user", "text": text} for id_, text in SAID.items()],
        "items": [
            {"kind": "taste", "stated_by": ["jazz"], "ended_by": [ended_by]},
            {"kind": "taste", "stated_by": ["chess"]},
            {"kind": "taste", "stated_by": ["golf"]},
        ],
        "passing": [{"ids": ["hello", "tea"]}],
    }
    for name, rows in files.items():
        lines = (json.dumps({"scope": "ana"} | row) for row in rows)
        (folder / f"{name}.jsonl").write_text("\n".join(lines))


def test_a_history_is_scored_as_a_whole(tmp_path):
    write(tmp_path, "end")
    (scored,) = evaluate(tmp_path, model="none").values()
    assert counts(scored, "passing_kept") == (1, 2)
    assert counts(scored["kinds"]["taste"], "current_noted") == (1, 2)
    assert counts(scored["kinds"]["taste"], "ended_retired") == (1, 1)
    assert scored["misses"] == [["skip", SAID["tea"]], ["keep", SAID["golf"]]]


def test_a_label_of_no_event_is_refused(tmp_path):
    write(tmp_path, "nowhere")
    with pytest.raises(InvalidInput, match="no event 'nowhere'"):
        read_histories(tmp_path)
