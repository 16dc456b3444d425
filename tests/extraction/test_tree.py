from markdown_it import MarkdownIt

from memstream_workers.domain.note import Statement
from memstream_workers.extraction import tree


def note(number, text, **fields):
    return Statement(
        **{"id": f"n{number}", "text": text, "kind": "fact", "time": number, "path": "facts.md"}
        | fields
    )


def test_a_notes_text_stays_text():
    text = "a\n# Heading\n- [link](http://example.com) <script> ![x](y) <!--"
    for path in ("facts.md", "memory.md"):
        html = MarkdownIt().render(
            tree.render([note(1, text, kind="constraint", stands=True)], path, 0)
        )
        assert html.count("<h1>") == 1
        assert "<script" not in html and "<img" not in html and 'href="http' not in html


def test_the_index_leads_with_standing_notes_and_stays_small():
    many = [note(n, f"Item {n}", path=f"f{n}.md") for n in range(5000)]
    index = tree.render(
        [*many, note(5000, "I'm allergic to figs.", evidence=("safety",))], "memory.md", 0
    )
    assert index.index("allergic to figs") < index.index("## Files")
    assert len(index) < 6000 and "more" in index


def test_a_split_moves_only_the_overflow_and_spares_chosen_paths():
    held = [note(n, "x" * 2500) for n in range(5)]
    split = tree.arrange(held)
    assert [s.path for s in split] == ["facts.md"] * 2 + ["facts-2.md"] * 2 + ["facts-3.md"]
    assert tree.arrange(split[1:]) == split[1:]
    chosen = [note(n, "x" * 2500, placed=True) for n in range(5)]
    assert tree.arrange(chosen) == chosen


def test_dreamt_notes_are_dated_and_the_newest_leads_after_those_written():
    day, both = 86_400, {"kind": "constraint", "evidence": ("rule",)}
    held = [
        note(1, "Said first and last", repeated=9 * day, **both),
        note(2, "Said second", time=2 * day, **both),
        note(3, "Said third", time=3 * day, **both),
        *(note(n, f"Step {n}", origin="explicit", **both) for n in (4, 5)),
    ]
    lines = [line.split(" <!--")[0] for line in tree.render(held, "facts.md", 0).splitlines()]
    assert [line for line in lines if line.startswith("- S")] == [
        "- Step 4",
        "- Step 5",
        "- Said first and last (1970-01-10)",
        "- Said third (1970-01-04)",
        "- Said second (1970-01-03)",
    ]
