"""Where a text gives a password away: under a label, in markup, in a table or in a sentence.

A password has no shape of its own, so each is found from a *label*: a word for "password" nearby.
A value that is assigned to the label may be almost anything. One that only stands in the same
sentence must also look like a password. A label is *doubtful* if it has other meanings, as `pass`
has. Only a bounded stretch is read around each label, which keeps the cost linear.
"""

import re
from collections.abc import Iterator

from memstream import password_words as words
from memstream.password_looks import CODE, MIN_CHARS, PLACEHOLDER, PROSE, Look, is_odd, look_of

Span = tuple[int, int]

_REACH = 120


# Chinese, Japanese, Korean and Thai run straight into a value.
_UNSPACED = "\u0e00-\u0e7f\u3000-\u30ff\u4e00-\u9fff\uac00-\ud7af\uff00-\uffef"
_QUOTED = (
    r'''"(?P<double>(?:[^"\\\n]|\\.){1,4096}+)"|\\"(?P<escaped>[^"\\\n]{1,4096}+)\\"'''
    r"|'(?P<single>[^'\n]{1,4096}+)'|`(?P<ticks>[^`\n]{1,256}+)`"
    r"|[“„‘«「『] ?(?P<curly>[^“”‘’«»「」『』\n]{1,256}?) ?[“”’»」』]"
    r"|\*\*(?P<bold>[^\s*]{1,256}+)\*\*"
)
_IN_VALUE = rf"""[^\s"'`\\<{_UNSPACED}]"""
# A comma, semicolon or ampersand ends a value only where another field or a space follows.
_NEXT_FIELD = r"""[,;&](?:[\w.-]{1,32}+[=:]|[\s"'\\]|$)"""
_BARE = rf"(?P<bare>(?![=,;&])(?:(?!{_NEXT_FIELD}){_IN_VALUE}){{1,1024}}+)"
_VALUE = f"(?:{_QUOTED}|{_BARE})"
_TAGS = r"(?:[ \t]?</?[a-z][a-z0-9]{0,8}>){0,4}+"
_SUFFIX = r"(?:[_-]?(?:\d{1,2}|confirm(?:ation)?|again|value|plain|prod|dev|staging|new|old))?"
_ASSIGNED = re.compile(
    rf"""{_SUFFIX}(?: ?\([^()\n]{{1,30}}\))?(?:\\?["'`]|\*\*?|__)?\]?{_TAGS}"""
    r"(?:: ?(?:str|string)(?= ?=))?"
    r"(?P<sign>[ \t\xa0]{0,16}+(?:=>|:=|->|[:=：＝→])[ \t\xa0]{0,16}+)"
    rf"(?:(?:\*\*?|__) )?{_TAGS} ?{_VALUE}",
    re.IGNORECASE,
)
_JSON_NUMBER = re.compile(
    rf'{_SUFFIX}\\?"[ \t]{{0,16}}+:[ \t]{{0,16}}+(\d{{4,256}}+)(?!\w|\.\d)', re.IGNORECASE
)
_MARKUP = re.compile(
    # <password>…</password>
    r"(?: [^<>\n]{0,200}+)?>\s{0,40}+(?:<!\[CDATA\[)?(?P<element>[^<>\n]{1,256}?)(?:\]\]>)?"
    r"\s{0,40}+</[\w:.-]{0,40}?(?P<closes>[^\W\d_]{2})>"
    # name="password" value="…", in XML, JSON or YAML
    rf"""|\\?["']?,?(?:\s|\\n){{1,40}}+\\?["']?value\\?["']? ?[:=] ?{_VALUE}"""
    # The next cell or element
    r"|:?(?:</\w{1,8}>\s{0,40}+){1,2}<(?:td|dd|string|value)>(?P<cell>[^<>\s]{1,256}+)</",
    re.IGNORECASE,
)
_ARGUMENT = re.compile(rf"""(?:\(|["'], ?| )(?:{_QUOTED})""")
_TOKEN = re.compile(rf"(?<![A-Za-z0-9])(?:{_QUOTED})|{_BARE}")
_LINK = rf"(?:(?<![a-z])(?:{words.IS})(?: (?:{words.FILLERS})){{0,2}}(?![a-z])|{words.UNSPACED_IS})"
_WHOSE = rf"(?: (?:{words.OF})(?: [^\s,;]{{1,60}}+(?<![.!?:])){{1,7}}?)?"
_TOLD = re.compile(
    rf"""[*`"']{{0,2}}{_WHOSE}(?: ?(?P<link>{_LINK}) ?[:：,]?| ?[:：=]| [-–—|] |\t)\s{{0,8}}+$""",
    re.IGNORECASE,
)
_CHANGED_TO = re.compile(
    rf"{_WHOSE}(?: [^\W\d]{{1,12}}){{0,2}}? (?:{words.TO}):? $|(?: from \S{{1,60}})? to $",
    re.IGNORECASE,
)
_CHANGE = re.compile(words.CHANGE)
_SENTENCE_END = re.compile(r"[.!?;]\s|[。！？]|\S[ \t]{0,8}(?:\n|\\n)")
_BEFORE = re.compile(
    rf"(?<!\S){_VALUE} (?:{words.IS}|{words.AS})(?: [^\W\d]{{1,12}}(?:'s)?){{0,3}} $", re.IGNORECASE
)
_ENDS_CLAUSE = re.compile(r"""[ \t]{0,8}(?:$|[\r\n"'<|,;.!)]|\\n| and | but )""")
_PHRASE = re.compile(r"[a-z]{2,12}(?: [a-z]{2,12}){3,7}(?=$|[.\n])")
_CELLS = re.compile(r"[|\t,;]")


def find(text: str, lower: str) -> list[Span]:
    """Each password's place, in order. `lower` is the text in lower case, and just as long."""
    if not (places := words.label_places(lower)):
        return []
    spans: list[Span] = []
    heads_column = False
    for start, end in places:
        if (spans and start < spans[-1][1]) or not _is_label(text, lower, start, end):
            continue
        heads_column |= bool(_CELLS.search(text[max(0, start - 2) : end + 2]))
        if span := _value_for(text, lower, start, end):
            spans.append(span)
    apart: list[Span] = []
    spans += _in_columns(text) if heads_column else ()
    # Where a cell and its whole row were both found, the cell is kept.
    for span in sorted(spans, key=lambda span: (span[1], -span[0])):
        if not apart or span[0] >= apart[-1][1]:
            apart.append(span)
    return apart


def is_password(field: str, value: str) -> bool:
    """Whether a value is one, going by the name that it is stored under."""
    lower = words.lowered(field)
    for label in words.ANY_LABEL.finditer(lower):
        if re.fullmatch(_SUFFIX, lower[label.end() :]) and _is_label(field, lower, *label.span()):
            if _is_doubtful(field, *label.span()):
                return look_of(value) >= Look.MIXED
            return bool(value) and not PLACEHOLDER.match(value)
    return False


def _is_label(text: str, lower: str, start: int, end: int) -> bool:
    if lower.endswith(words.NOT_AFTER, 0, start):
        return False
    if lower[start:end] not in words.DOUBTFUL or not start:
        return True
    before = text[start - 1]
    is_escape = text[start - 2 : start] in ("\\n", "\\t")
    return not before.isalpha() or is_escape or (before.islower() and text[start].isupper())


def _is_doubtful(text: str, start: int, end: int) -> bool:
    """`pass` has other meanings, but `DB_PASS` and `;Pwd` have none."""
    label, before = text[start:end], text[start - 1 : start]
    is_plain = (before == "_" and label != "pass") or (before == ";" and label.lower() == "pwd")
    return label.lower() in words.DOUBTFUL and not is_plain


def _value_for(text: str, lower: str, start: int, end: int) -> Span | None:
    label, doubtful = text[start:end], _is_doubtful(text, start, end)
    if found := _JSON_NUMBER.match(text, end):
        return None if doubtful else found.span(1)
    if found := _ASSIGNED.match(text, end):
        if _is_assigned(found, label, doubtful):
            return _span(found)
        if found.lastgroup != "bare" or look_of(_text(found)) == Look.NOT:
            return None
    elif found := _MARKUP.match(text, end):
        name = "element" if found["element"] else found.lastgroup or ""
        is_other = name == "element" and not lower.endswith(found["closes"].lower(), 0, end)
        if not is_other and _is_literal(found[name], label, doubtful):
            return _span(found) if name == "bare" else found.span(name)
    elif not doubtful and (found := _ARGUMENT.match(text, end)):
        is_sql = label == "PASSWORD" and found.lastgroup == "single" and text[end] == " "
        if look_of(_text(found)) >= (Look.WORD if is_sql else Look.MIXED):
            return _span(found)
    return _told_after(text, lower, start, end, doubtful) or _told_before(text, start, doubtful)


def _is_assigned(found: re.Match[str], label: str, doubtful: bool) -> bool:
    value, text = _text(found), found.string
    if found.lastgroup != "bare":
        return _is_literal(value, label, doubtful)
    if text[found.start("sign") - 1] == '"':
        return False  # In JSON, this is a structure or a constant.
    is_setting = found["sign"] == "="
    look = look_of(value)
    if doubtful:
        return look >= Look.MIXED or (is_setting and look == Look.WORD)
    if is_setting or label.isupper():
        return not CODE.match(value) and _is_literal(value, label, doubtful)
    return look > Look.WORD or (look == Look.WORD and _stands_alone(found))


def _is_literal(value: str, label: str, doubtful: bool) -> bool:
    """For a value whose place leaves little doubt."""
    if doubtful:
        return look_of(value) >= Look.MIXED
    if len(value) < MIN_CHARS or PLACEHOLDER.match(value):
        return False
    if not PROSE.fullmatch(value):
        return True
    if words.has_label(value):
        return False  # A form's label, or a variable passed on.
    return " " not in value or label.lower() == "passphrase"


def _told_after(text: str, lower: str, start: int, end: int, doubtful: bool) -> Span | None:
    """As in "the password for the router is …", in any language."""
    at = end
    while (found := _TOKEN.search(text, at, end + _REACH + 256)) and found.start() < end + _REACH:
        at, value, between = found.end(), _text(found), text[end : found.start()]
        if "[masked:" in found[0] or found[0] == "*":
            return None
        if _SENTENCE_END.search(between.rstrip().removesuffix(":") + " "):
            return None
        if not between:
            continue
        look = look_of(value)
        if look == Look.RANDOM and (not doubtful or between == " "):
            return _span(found)
        if told := _TOLD.match(between):
            is_english = (told["link"] or "").lower().startswith(("is", "was"))
            if look >= (Look.MIXED if doubtful else Look.NUMBER):
                return _span(found)
            if not doubtful and told["link"] and look == Look.WORD:
                is_quoted = found.lastgroup not in ("bare", "bold")
                if is_quoted or (is_english and _stands_alone(found)):
                    return _span(found)
            if is_english and not doubtful and (phrase := _phrase_at(text, found.start())):
                return phrase
        elif not doubtful and look >= Look.NUMBER:
            if between == " " and (look == Look.MIXED or len(value) > MIN_CHARS):
                return _span(found)
            if _CHANGED_TO.match(between) and _CHANGE.search(lower, max(0, start - 50), at):
                return _span(found)
        if words.ANY_LABEL.search(lower, found.start(), at):
            return None  # What follows is that label's.
    return None


def _told_before(text: str, start: int, doubtful: bool) -> Span | None:
    """As in "use … as the password"."""
    found = None if doubtful else _BEFORE.search(text, max(0, start - 80), start)
    if not found or look_of(_text(found)) < Look.MIXED:
        return None
    # In "X is a password manager", the label only describes another noun.
    label = words.ANY_LABEL.match(words.lowered(text[start : start + 30]))
    end = start + (label.end() if label else 0)
    goes_on = text[end : end + 12].lower().split()[:1]
    is_last = _ENDS_CLAUSE.match(text, end) or re.fullmatch(words.OF, "".join(goes_on))
    return _span(found) if is_last else None


def _phrase_at(text: str, at: int) -> Span | None:
    found = _PHRASE.match(text, at)
    if found and all(is_odd(word) or word == "correct" for word in found[0].split()):
        return found.span()
    return None


def _in_columns(text: str) -> Iterator[Span]:
    """The cells under a heading, in a Markdown, CSV or tab-separated table."""
    at, separator, column, width = 0, "", 0, 0
    for line in text.split("\n"):
        if separator and len(cells := line.split(separator)) == width:
            value = cells[column].strip(' \r"`*')
            if look_of(value) >= Look.NUMBER:
                start = at + sum(len(cell) + 1 for cell in cells[:column])
                start += cells[column].index(value)
                yield start, start + len(value)
        elif found := _CELLS.search(line):
            names = [cell.strip(' \r"`*').lower() for cell in line.split(found[0])]
            heads = [n for n, name in enumerate(names) if words.ANY_LABEL.fullmatch(name)]
            is_head = heads and names[heads[0]] not in words.DOUBTFUL
            separator, column, width = (found[0], heads[0], len(names)) if is_head else ("", 0, 0)
        else:
            separator = ""
        at += len(line) + 1


def _stands_alone(found: re.Match[str]) -> bool:
    return bool(_ENDS_CLAUSE.match(found.string, _span(found)[1]))


def _text(found: re.Match[str]) -> str:
    return found.string[slice(*_span(found))]


def _span(found: re.Match[str]) -> Span:
    """Of the value, without the punctuation of the sentence around it."""
    start, end = found.span(found.lastgroup or 0)
    if found.lastgroup != "bare":
        return start, end
    value = found["bare"]
    closers = "".join(right for left, right in ("()", "[]", "{}") if left not in value)
    value = value.rstrip(f".,:;?{closers}")
    return start, start + len(value[:-1] if value[:-1].isalpha() and value[-1] == "!" else value)
