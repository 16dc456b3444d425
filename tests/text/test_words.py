import pytest

from memstream_workers.text.questions import holds_question, is_question
from memstream_workers.text.sentences import sentences
from memstream_workers.text.words import stems, word_spans, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Zoë's CAFÉ, v2", ["zoe", "s", "cafe", "v2"]),
        ("C, C# and C++17", ["c", "c#", "and", "c++", "17"]),
        ("count++ in PO#77", ["count", "in", "po", "77"]),
        ("किताब 钥匙在哪", ["किताब", "钥匙在哪"]),
    ],
)
def test_words(text, expected):
    assert words(text) == expected
    assert len(word_spans(text)) == len(expected)


def test_stems_leave_out_stop_words_unless_asked():
    assert stems("The kilns were cooling") == ["kiln", "cool"]
    assert stems("vitamin A", keep_stop_words=True) == ["vitamin", "a"]
    assert stems("钥匙") == ["钥", "匙", "钥匙"]


def test_sentences():
    text = "Ask Dr. Osei, e.g. by mail. It costs 3.50!\n\n好。是吗？ "
    assert sentences(text) == ["Ask Dr. Osei, e.g. by mail.", "It costs 3.50!", "好。", "是吗？"]


@pytest.mark.parametrize("text", ["Ready? ", "where is it", "是吗？", "いいですか。", "Really?!"])
def test_a_question(text):
    assert is_question(text)


@pytest.mark.parametrize("text", ["", "What a day.", "Why? Because it rained."])
def test_no_question(text):
    assert not is_question(text)
    assert holds_question(text) == text.startswith("Why")
