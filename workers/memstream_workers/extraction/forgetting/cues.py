"""A quick test of whether a text may ask to forget, for deciding what gets a closer reading."""

from memstream_workers.text.stopwords import STOP_WORDS

_ENGLISH = (
    *("forget", "remember", "memor", "unlearn", "off the record", "off record", "between us"),
    *("t save", "t store", "t record", "t keep", "t log", "t note", "t retain", "t write th"),
    *("never save", "never store", "your notes", "your records", "never told", "never said"),
    *("never mentioned", "t tell you", "t say that", "a note of", "for the record"),
)
_ERASING = ("delete", "remove", "erase", "wipe", "drop", "clear", "scrub", "purge", "strike")
_TOLD = ("i said", "i told", "i just", "i mentioned", "i shared", "you know", "i've ", "note ")
_HINTS = (
    *("stor", "sav", "record", "know about", "your head", "learned", "get rid", "incognito"),
    *("never heard", "private", "secret", "confiden"),
)

# By language, the stems of "forget", "do not save", "from your memory" and "off the record".
_LATIN = (
    *(
        "olvid",
        "olvíd",
        "recuerdes",
        "no recuerdes",
        "no guardes",
        "no lo guardes",
        "no anotes",
        "tu memoria",
    ),
    *("esque", "lembre", "o guard", "o salve", "sem salvar", "ua memória", "ua memoria"),
    *("oubli", "retiens", "retenez", "retenu", "mémoire", "mémoris", "enregistre pas"),
    *("vergiss", "vergessen", "merk dir", "merke dir", "nicht merken", "gedächtnis", "dir das ni"),
    *("speicher das", "speichere das", "dimentic", "non ricordar", "non salvar", "ua memoria"),
    *(
        "vergeet",
        "vergeten",
        "nicht speichern",
        "scordat",
        "unohda",
        "felejts",
        "onthoud",
        "geheugen",
        "zapomn",
        "zapamięt",
        "z pamięci",
        "nie zapisuj",
        "unut",
    ),
    *("kaydetme", "hafıza", "lupakan", "jangan ingat", "jangan simpan", "glöm", "glem", "quên"),
    *("spara inte", "đừng nhớ", "đừng lưu", "bộ nhớ", "zapomeň", "din memorie", "kalimutan"),
)
_OTHER_SCRIPTS = (
    *("забуд", "забыть", "забут", "запомина", "памят", "пам'ят", "не сохраня", "не запис"),
    *("не для запис", "не зберіга", "ξέχα", "ξεχά", "انس", "ذاكرت", "لا تحفظ", "لا تتذكر"),
    *("فراموش", "שכח", "אל תשמור", "אל תזכור", "भूल", "याद मत", "याद न", "सेव मत", "ลืม"),
    *("อย่าจำ", "อย่าบันทึก", "忘", "别记", "別記", "不要记", "不要記", "不用记", "记忆", "記憶"),
    *("别保存", "不要保存", "覚えな", "保存しな", "記録しな", "オフレコ", "잊", "기억", "저장하지"),
)


def in_another_language(text: str) -> bool:
    lower = text.lower()
    return any(cue in lower for cue in _LATIN) or (
        not lower.isascii() and any(cue in lower for cue in _OTHER_SCRIPTS)
    )


def in_english(text: str) -> bool:
    lower = text.lower()
    return any(cue in lower for cue in _ENGLISH) or (
        any(verb in lower for verb in _ERASING) and any(told in lower for told in _TOLD)
    )


def is_worth_reading(text: str) -> bool:
    """By the note model. Only plain English without any hint is passed over."""
    lower = text.lower()
    said = lower[:400].replace("’", "'").split()
    common = sum(word.partition("'")[0] in STOP_WORDS for word in said if word.isascii())
    hints = (*_ERASING, *_HINTS)
    return 3 * common < len(said) or in_any_language(text) or any(hint in lower for hint in hints)


def in_any_language(text: str) -> bool:
    return in_english(text) or in_another_language(text)
