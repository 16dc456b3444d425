import json
import subprocess

import pytest

from memstream.errors import InvalidInput
from memstream_workers.evaluation.contexts import find_context_sets
from support.deployment import COMMAND, clean_env

# The second is labelled wrongly, so that there is waste to count.
UNRELATED = [{"query": "What's 15% of 240?", "unrelated": True}, {"unrelated": True}]


def write(folder, *needs):
    event = {"scope": "a", "text": "The spare key is in the <blue>  drawer."}
    (folder / "events.jsonl").write_text(json.dumps(event))
    lines = (json.dumps({"scope": "a", "query": "spare key"} | need) for need in needs)
    (folder / "contexts.jsonl").write_text("\n".join(lines))


def test_the_command_scores_contexts_by_their_facts(embedded, tmp_path):
    write(
        tmp_path, {"facts": [["cupboard", "<BLUE> drawer"]]}, {"facts": ["key", "shed"]}, *UNRELATED
    )
    env = clean_env(url=embedded.client.url)
    score = json.loads(subprocess.check_output([*COMMAND, "eval", tmp_path, "--json"], env=env))
    assert (score["complete"], score["facts"]) == (50, 75)
    assert score["misses"] == [["spare key", ["shed"]]]
    assert (score["unrelated"], score["spoke"], score["mean_wasted_tokens"]) == (2, 50, 0)
    assert score["unrelated_wasted_tokens"] > 0


@pytest.mark.parametrize("facts", [[], [" "], [[]]])
def test_a_line_that_could_not_fail_is_refused(tmp_path, facts):
    write(tmp_path, {"facts": facts})
    with pytest.raises(InvalidInput, match=r"record 1: .*facts"):
        find_context_sets(tmp_path)
