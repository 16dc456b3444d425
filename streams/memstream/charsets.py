"""Which encoding a file was saved in."""

import codecs
from itertools import accumulate

UTF8 = "utf-8-sig"
"""With or without a byte order mark."""
_OPENING_BYTES = 80


def encoding_of(sample: bytes) -> str:
    """A codec's name. Tell the user unless it is `UTF8`, since it may be a guess."""
    import chardet  # Slow to load, and most commands read no file.

    # Many lines of English would outvote the few that show the encoding. UTF-16 shows by its NULs.
    lines = sample.splitlines(keepends=True)
    telling = b"".join(
        line
        for line, end in zip(lines, accumulate(map(len, lines)), strict=True)
        if end <= _OPENING_BYTES or not line.isascii() or 0 in line
    )
    found = chardet.detect(
        telling, encoding_era=chardet.EncodingEra.MODERN_WEB, no_match_encoding=None
    )
    return codec_name(found["encoding"] or UTF8)


def codec_name(encoding: str) -> str:
    """One spelling for each encoding. Raises LookupError."""
    name = codecs.lookup(encoding).name
    "".encode(name)  # Refuses codecs such as `hex`, which are not for text.
    return UTF8 if name in ("ascii", "utf-8") else name
