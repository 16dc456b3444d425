import json
import subprocess

import pytest

from memstream import InvalidInput
from memstream_workers.evaluation.notes import Outcome, find_cases, score
from models.scripted import Scripted, found
from support.deployment import COMMAND, clean_env


def case(*texts, **labels):
    events = [
        {"id": f"e{n}", "role": "user", "session": f"s{n}", "text": text}
        for n, text in enumerate(texts)
    ]
    return json.dumps({"events": events, **labels})


def evaluate(path, **settings):
    env = clean_env() | {f"MEMSTREAM_{name.upper()}": value for name, value in settings.items()}
    lines = subprocess.check_output([*COMMAND, "eval", path, "--json"], env=env).splitlines()
    return {each["name"]: each for each in map(json.loads, lines)}


def counts(scored, share):
    return scored[share]["count"], scored[share]["of"]


def test_a_folder_scores_the_same_here_and_on_a_server(tmp_path, embedded):
    turns = [
        case("I'm allergic to peanuts.", keep=["e0"]),
        case("What time is it?", keep=["e0"]),
        case("I live in Leeds.", skip=["e0"]),
        case("Thanks!", skip=["e0"]),
    ]
    (tmp_path / "turns.jsonl").write_text("\ufeff" + "\r\n\r\n".join(turns))
    moved = "I'm allergic to eggs.", "I live in Leeds.", "I live in Porto."
    (tmp_path / "moves.jsonl").write_text(case(*moved, keep=["e0", "e2"], stale=["e1"]))
    (tmp_path / "unlabelled.jsonl").write_text('{"text": "Hello."}')
    for scores in (evaluate(tmp_path, model="none"), evaluate(tmp_path, url=embedded.url)):
        assert list(scores) == ["moves", "turns"]
        assert counts(scores["turns"], "lasting_kept") == (1, 2)
        assert counts(scores["turns"], "passing_kept") == (1, 2)
        assert counts(scores["moves"], "changes_applied") == (1, 1)
        assert counts(scores["moves"], "compatible_retired") == (0, 1)
        misses = [["keep", "What time is it?"], ["skip", "I live in Leeds."]]
        assert scores["turns"]["misses"] == misses


def test_the_language_model_that_is_set_is_the_one_scored(tmp_path):
    (file := tmp_path / "one.jsonl").write_text(case("Bees, mostly.", keep=["e0"]))
    with Scripted() as model:
        model.steps.append(found(("I keep bees.", 1)))
        scored = evaluate(file, model="none", llm_url=model.url, llm_model="mine")["one"]
    assert (scored["back_end"], counts(scored, "lasting_kept")) == ("mine", (1, 1))


def test_a_turn_that_never_had_a_note_is_no_change_that_took_effect(tmp_path):
    (tmp_path / "a.jsonl").write_text(case("x", "y", "z", "w", stale=["e0"], keep=["e1", "e2"]))
    scored = score("a", "", find_cases(tmp_path)["a"], [Outcome(ever={"e1"})])
    assert (scored.changes_applied.count, scored.changes_applied.of) == (0, 1)
    assert (scored.compatible_retired.count, scored.compatible_retired.of) == (1, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (case("x", keep=["e7"]), "record 1: no event has the labelled id 'e7'"),
        (case("x", keep=["e0"]) + "\n{broken", "record 2: not valid JSON"),
        ("{broken", "not valid JSON"),
        (case(keep=[]), "events"),
    ],
)
def test_a_bad_file_is_refused_rather_than_scored_in_part(tmp_path, text, cause):
    (tmp_path / "a.jsonl").write_text(text)
    with pytest.raises(InvalidInput, match=cause):
        find_cases(tmp_path)
