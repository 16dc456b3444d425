import gzip
import io
import json
import subprocess
import sys
import tarfile
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.importers import jsonstream, pipeline
from memstream.importers.base import Skip
from memstream.importers.report import Report
from streams.importing.reading import read, write

LINES = '{"text": "olá"}\n{"text": "b"}\n{"text": "c"}\n'
PLAIN = "plain " * 100 + "words"
TEXTS = ["olá", "b", "c"]


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(name, content):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


SAVED = {
    "bom.jsonl": LINES.encode("utf-8-sig"),
    "utf16.jsonl": LINES.encode("utf-16"),
    "utf16-no-bom.jsonl": LINES.encode("utf-16-le"),
    "utf32.jsonl": LINES.encode("utf-32"),
    "crlf.jsonl": LINES.replace("\n", "\r\n\r\n").encode(),
    "cr.jsonl": LINES.replace("\n", "\r").encode(),
    "misnamed.txt": LINES.encode(),
    "a.jsonl.gz": gzip.compress(LINES.encode()),
    "a.tgz": tarred("./a.jsonl", LINES.encode()),
    "a.zip": zipped({"a/b.jsonl": LINES, "__MACOSX/._b.jsonl": "\0"}),
    "nested.zip": zipped({"inner.zip": zipped({"a.jsonl.gz": gzip.compress(LINES.encode())})}),
    "plain.csv": "text\nolá\nb\nc\n".encode(),
    "excel.csv": "Log;\r\n\r\n Text ;Role\r\nolá;User\r\n;\r\nb;user\r\nc;user\r\n".encode(
        "cp1252"
    ),
    "unicode.txt": "id\ttext\n1\tolá\n2\tb\n3\tc".encode("utf-16"),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_a_file_was_saved(tmp_path, name):
    result = read(write(tmp_path / name, SAVED[name]))
    assert (result.column("text"), result.damage) == (TEXTS, [])


@pytest.mark.parametrize(
    "bad", [b'{"text": "cut', b'{"text": [', b"words", b'{"text": "\xff"}', b"\0\0\0", b"[" * 9999]
)
def test_a_damaged_line_costs_that_line_alone(tmp_path, bad):
    result = read(write(tmp_path / "a.jsonl", b'{"text": "a"}\n' + bad + b'\n{"text": "c"}\n'))
    assert result.column("text") == ["a", "c"]
    assert [line.split(": ")[0] for line in result.damage] == ["a.jsonl:2"]


def test_damage_in_an_indented_array_costs_that_record_alone(tmp_path):
    records = [{"text": text, "metadata": {"k": [{"a": 1}]}} for text in "abc"]
    result = read(write(tmp_path / "a.json", json.dumps(records, indent=2).replace('"b"', "b")))
    assert result.column("text") == ["a", "c"]
    assert result.damage == ["a.json:12: not valid JSON: Expecting value"]


def test_files_that_were_cut_short_keep_what_they_hold(tmp_path):
    result = read(write(tmp_path / "a.json", '[{"text": "a"},'))
    assert result.column("text") == ["a"]
    assert "ends in the middle" in result.damage[0]
    write(tmp_path / "f/a.jsonl.gz", SAVED["a.jsonl.gz"][:-12])
    write(tmp_path / "f/b.zip", SAVED["a.zip"][:60])
    write(tmp_path / "f/c.jsonl", LINES)
    result = read(tmp_path / "f")
    assert (result.column("text"), len(result.damage)) == (TEXTS, 2)


def test_a_record_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonstream, "MAX_RECORD_CHARACTERS", 1 << 20)
    result = read(write(tmp_path / "a.jsonl", ({"text": "a" * (2 << 20)}, {"text": "b"})))
    assert (result.column("text"), result.damage) == (
        ["b"],
        ["a.jsonl:1: one record is over 1 MiB"],
    )


def test_strange_files_fail_only_when_asked_for_by_name(tmp_path):
    names = {
        "user.json": {"email": "a"},
        "chat.html": "<p>",
        "a.png": b"\x89PNG\r\n\0",
        "t.csv": "a,b",
    }
    paths = [write(tmp_path / name, content) for name, content in names.items()]
    write(tmp_path / ".git/notes.md", "hidden")
    result = read(tmp_path)
    assert (result.events, result.damage, len(result.passed_over)) == ([], [], 4)
    assert len(read(*paths, tmp_path / "missing.json").damage) == 5


def test_csv_columns_and_bad_rows(tmp_path):
    rows = [
        "text,timestamp,importance,pinned,Desk,metadata",
        '"two\nlines",1 March 2026 09:00,"0,5",TRUE,4,"{""a"": 1}"',
        "when,01/02/2026",
        '"never closed,2026-03-01',
        "a,b,c,d,e,f,g",
        "last",
    ]
    result = read(write(tmp_path / "a.csv", "\n".join(rows)))
    first, last = result.events
    assert (first.text, first.time.hour, first.importance, first.pinned) == (
        "two\nlines",
        9,
        0.5,
        True,
    )
    assert (first.metadata, last.text) == ({"Desk": 4, "a": 1}, "last")
    causes = [
        "a.csv:4: time: '01/02/2026' is ambiguous",
        "a.csv:5: not valid CSV",
        "a.csv:6: has 7 cells",
    ]
    assert all(map(str.startswith, result.damage, causes))
    assert len(result.damage) == 3


@pytest.mark.parametrize(
    "text", ["café", "£20", "mañana", "naïve résumé", "déjà vu", "5 €", "Zoë", "™ ®"]
)
def test_a_few_western_letters_among_english_rows_are_enough(tmp_path, text):
    table = "text\r\n" + f"{PLAIN}\r\n" * 200 + text
    result = read(write(tmp_path / "a.csv", table.encode("cp1252")))
    assert (result.events[-1].text, result.damage) == (text, [])


@pytest.mark.parametrize(
    ("text", "saved"),
    [
        ("Mieszkam w Łodzi i proszę o szybką wysyłkę", "cp1250"),
        ("Objednávka přišla poškozená", "cp1250"),
        ("Заказ пришёл с опозданием", "cp1251"),
        ("Я живу в Москве и люблю чай", "koi8-r"),
        ("Η παραγγελία έφτασε αργά", "cp1253"),
        ("東京に住んでいます", "shift_jis"),
        ("我住在北京，喜欢喝茶", "gbk"),
        ("안녕하세요", "euc-kr"),
    ],
)
@pytest.mark.parametrize(("rows_above", "copies"), [(0, 1), (200, 1), (0, 7000)])
def test_a_sentence_in_a_code_page_is_read_rightly(tmp_path, text, saved, rows_above, copies):
    table = "text\n" + f"{PLAIN}\n" * rows_above + f"{text * copies}\n"
    path = write(tmp_path / "a.csv", table.encode(saved))
    result = read(path)
    assert (result.column("text"), result.damage) == ([PLAIN] * rows_above + [text * copies], [])


def test_one_bad_byte_does_not_change_how_the_rest_of_json_is_read(tmp_path):
    result = read(write(tmp_path / "a.jsonl", LINES.encode() + b'{"text": "\xe9"}'))
    assert result.column("text") == TEXTS
    assert "--encoding" in result.damage[0]


def test_a_row_outside_the_named_encoding_costs_that_row_alone(tmp_path):
    result = read(write(tmp_path / "a.csv", b"text\ncaf\xe9\nb"), encoding="utf-8")
    assert result.column("text") == ["b"]
    assert result.damage[0].startswith("a.csv:2: not in the file's encoding")


def test_the_report_names_the_encoding_and_a_flag_chooses_another(tmp_path):
    text, saved = "Заказ пришёл с опозданием", "windows-1251"
    path = write(tmp_path / "a.csv", f"text\n{text}\n".encode(saved))

    def run(*flags):
        command = [sys.executable, "-m", "memstream_workers", "import", "-s", "s", "--print"]
        return subprocess.run([*command, path, *flags], capture_output=True, encoding="utf-8")

    untold = run()
    assert json.loads(untold.stdout)["text"] == text
    assert f"a.csv: read as {saved}; --encoding" in untold.stderr
    told = run("--encoding", "koi8-r")
    assert json.loads(told.stdout)["text"] == text.encode(saved).decode("koi8-r")
    assert run("--encoding", "hex").returncode == 2
    write(path, f"text\n{text}\n".encode("utf-8-sig"))
    assert "read as" not in run().stderr


def test_what_is_printed_is_masked(tmp_path):
    event = {"text": "pass=Tq7vLm92xe", "metadata": {"a": "<private>7731</private>b"}}
    path = write(tmp_path / "a.jsonl", json.dumps(event))
    command = [sys.executable, "-m", "memstream_workers", "import", "-s", "s", "--print", path]
    printed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (printed["text"], printed["metadata"]["a"]) == ("pass=[masked:password]", "b")


def test_a_large_array_is_sent_before_it_is_read_to_the_end(tmp_path):
    path = write(tmp_path / "a.json", json.dumps([{"text": "x" * 100_000}] * 150))
    report, progress, batches = Report(), [], []

    def deliver(batch):
        batches.append((sum(progress), sum(len(event.text) for event in batch)))
        return [(0, "refused by the server")]

    pipeline.deliver_all(
        pipeline.read_for_import([path], "s", report, progress.append), deliver, report
    )
    assert batches[0][0] < path.stat().st_size / 3
    assert sum(progress) == path.stat().st_size
    assert max(size for _, size in batches) <= pipeline.MAX_BATCH_BYTES + 100_000
    assert (report.scopes["s"], report.skipped(damaged=True)) == (150 - len(batches), len(batches))


class Trickle(io.StringIO):
    def __init__(self, text, step):
        super().__init__(text)
        self.step = step

    def read(self, size):
        return super().read(self.step)


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=200),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=4)
    ),
    max_leaves=8,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(JSON, max_size=8), st.integers(1, 300), st.sampled_from([None, 2]), st.booleans())
def test_records_do_not_depend_on_where_reads_end(values, step, indent, wrapped):
    text = json.dumps({"results": values, "next": None} if wrapped else values, indent=indent)
    assert [record.value for record in jsonstream.read_records(Trickle(text, step))] == values


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text('{}[]",: \n1a\\', max_size=30))
def test_any_garbage_ends_and_is_reported_within_the_file(text):
    for record in jsonstream.read_records(io.StringIO(text)):
        assert 1 <= record.line <= text.count("\n") + 1
        assert not isinstance(record.value, Skip) or record.value.damaged
