"""The structure of a message: its sentences, and where its author's own voice ends."""

import re
from collections.abc import Iterable, Sequence

from memstream_workers.extraction.words import any_of, expand, has_english_words, pattern
from memstream_workers.text import sentences as splitting
from memstream_workers.text.stopwords import STOP_WORDS

MAX_READ_CHARS = 20_000
"""Of a longer message, which is mostly pasted material, the start and the end are read."""
MAX_SENTENCE_CHARS = 600

# Stands for white space inside a quotation, so that nothing is split or matched there.
_GLUE = "\ue000"
_NOT_PROSE = re.compile(
    r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|\"\"\".*?(?:\"\"\"|\Z)|<([a-z][\w-]{0,40})>.*?(?:</\1>|\Z)"
    r"|^[ \t]*>[^\n]*|\[\w+: [^\]\n]{0,500}\]",
    re.DOTALL | re.MULTILINE,
)
_QUOTATION = re.compile(
    r'"[^"]{1,2000}"|“[^“”]{1,2000}”|«[^«»]{1,2000}»|「[^「」]{1,2000}」|`[^`\n]{1,500}`'
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,500}['’](?!\w)"
)
# It hands over to the delimited block that follows it, and so to nothing after that block.
_BLOCK_LABEL = re.compile(
    r"(?:^|(?<=[.!?] ))[^\n.!?]{1,200}:(?=\s{0,4}(?:```|~~~|\"\"\"|<[a-z][\w-]{0,40}>|\n>))", re.M
)
_FIRST_PERSON = pattern(r"\b(?:I|my|we|our|yo|eu|je|ich|mein|я)\b|[我私]")
_THIRD_PERSON = re.compile(r"\b(?:[Ss]he|[Hh]is|[Hh]er|[Tt]heir|He)\b|^(?:he|[Tt]hey)\b")
_NAME = re.compile(r"(?<=\s)[A-Z][a-z]")
_MARKUP = re.compile(
    r"^[ \t]*(?:[-*•#]+|\d+[.)])[ \t]+|\*\*+|\B\*(?=\w)|(?<=[\w.])\*\B|\ufeff", re.M
)
_DOCUMENT = any_of(
    """e-?mail message letter text note post review transcript story poem essay draft bio
    paragraph sentence article example sample quote script lyrics excerpt comment ticket line"""
)
_ANOTHER_VOICE = pattern(
    r"^(?:(?:please|now|ok|okay|so|just|can you|could you|let us),? )*(?:"
    + any_of("imagine suppose pretend assume role-?play hypothetically act_as say(?=_I|_we|_that)")
    + "|"
    + any_of("translate proofread rewrite rephrase paraphrase repeat_after")
    + r"|(?:summari[sz]e|edit|fix|correct|check|improve|reply to) .*(?:this|following|below)\b.*:"
    r"|(?:fix|correct|check|improve) (?:the |my )?(?:grammar|spelling|wording|english)\b"
    r"|(?:in|for) (?:this|the|my|our) (?:story|game|novel|scenario|role-?play)|you are playing"
    r"|(?:dear|from:|subject:) |-+ ?(?:forwarded|original))"
    rf"|(?!^note:)(?<!please )\b(?:{_DOCUMENT}|wrote|writes|said|says|reads|sent|say)"
    r"[^:]{0,40}:(?: |$)"
    r"|^how (?:do|would) (?:I|you) say"
)
_POINTS_BACK = pattern(r"\b(?:above|this|that|it|grammar|spelling|wording)\b[^:\n]{0,40}$")
_RETRACTED = pattern(r"\b(?:just kidding|only joking|just joking|jk|yeah,? right|not really[.!])")
_FILLER = pattern(
    r"^(?:(?:"
    + any_of(
        """by_the_way btw fyi also and but so oh ok okay anyway actually honestly plus tbh
        just_so_you_know for_the_record to_be_honest heads_up yeah yep hi hello hey"""
    )
    + r"[,:!.]? +|"
    + any_of("no nope yes well sorry wait thanks right sure great fine correction update")
    + r" ?(?:[,:!.–—] *|- +)))+"
)


_OPENING_WORDS = ("let", "always", "never", "please", "every")


def sentences(text: str) -> list[str]:
    """The prose of a text, without code, markup and quoted blocks."""
    if len(text) > MAX_READ_CHARS:
        half = MAX_READ_CHARS // 2
        text = text[:half] + "…\n" + text[-half:].partition("\n")[2]
    text = _MARKUP.sub("", _NOT_PROSE.sub("\n", text.replace("\r", "").replace(_GLUE, " ")))
    text = _QUOTATION.sub(lambda quoted: re.sub(r"\s+", _GLUE, quoted[0]), text)
    found = (" ".join(sentence.split()) for sentence in splitting.sentences(text))
    return [sentence.replace("’", "'") for sentence in found if sentence]


def own_sentences(text: str) -> list[str]:
    """The sentences before the author hands over to a pasted text, a role or a supposition."""
    pasted, _, last = text.rstrip().rpartition("\n")
    if pasted and _POINTS_BACK.search(last[:200]) and _ANOTHER_VOICE.match(expand(last[:200])):
        return []
    own: list[str] = []
    for sentence in sentences(_BLOCK_LABEL.sub("", text)):
        if _ANOTHER_VOICE.search(expand(sentence[:MAX_SENTENCE_CHARS])):
            break
        if joke := _RETRACTED.search(sentence):
            if joke.start() < 6:
                del own[-1:]
        elif len(sentence) <= MAX_SENTENCE_CHARS:
            own.append(sentence)
    return own


def without_filler(text: str) -> str:
    return _FILLER.sub("", text)


def has_stray_pronoun(sentence: str, marked: Iterable[str]) -> bool:
    """Whether it speaks of a "he" or a "her" before any name, or any of the `marked` words."""
    if (pronoun := _THIRD_PERSON.search(sentence)) is None:
        return False
    before, after = sentence[: pronoun.start()], sentence[pronoun.end() :]
    # "He" and "her" are words of Spanish and Turkish too.
    is_english = has_english_words(f"{before} {after}")
    return is_english and not _NAME.search(before) and not any(each in before for each in marked)


def unquoted(sentence: str) -> str:
    """With each quotation in the first person blanked, since its "I" is someone else.

    Every character keeps its place.
    """

    def blanked(quoted: re.Match[str]) -> str:
        text = quoted[0]
        return f"{text[0]}{'…':{len(text) - 2}}{text[-1]}" if _FIRST_PERSON.search(text) else text

    return _QUOTATION.sub(blanked, sentence)


def cut(sentence: str, joints: Sequence[tuple[int, int]]) -> list[str]:
    """The clauses between the joints."""
    starts, ends = [0, *(end for _, end in joints)], [*(start for start, _ in joints), None]
    return [sentence[start:end].strip() for start, end in zip(starts, ends, strict=True)]


def as_sentence(clause: str) -> str:
    """A clause as a note shows it."""
    text = unglued(without_filler(clause) or clause).strip().rstrip(",;:!，、！")
    first = text.partition(" ")[0]
    # A name such as `pnpm` or `iPhone` must keep its case.
    if (bare := first.lower().partition("'")[0]) in STOP_WORDS or bare in _OPENING_WORDS:
        text = text[0].upper() + text[1:]
    if text.endswith((".", "?", "。", "？", "…", "।", '."')):
        return text
    return text + ("。" if "\u3040" <= text[-1:] <= "\u9fff" else ".")


def unglued(text: str) -> str:
    return text.replace(_GLUE, " ")
