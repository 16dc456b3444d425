"""Times in Chinese, Japanese and Korean."""

import re
from collections.abc import Callable

from memstream_workers.text.timewords.english import MONTHS, UNITS, WEEKDAYS, Rule

_DIGITS = {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"两": 2, "兩": 2}
_HAN_UNITS = {"分钟": 0, "小时": 1, "天": 2, "周": 3, "星期": 3, "礼拜": 3, "个月": 4, "年": 5}
_KOREAN_UNITS = {"분": 0, "시간": 1, "일": 2, "주일": 3, "주": 3, "개월": 4, "달": 4, "년": 5}
_KOREAN_UNIT = f"({'|'.join(_KOREAN_UNITS)})"
_KOREAN_NUMBERS = ("한", "두", "세", "네", "다섯", "여섯", "일곱", "여덟", "아홉", "열")
_KOREAN_DAYS = ("하루", "이틀", "사흘", "나흘", "닷새")
_HAN_UNIT = f"个?({'|'.join(_HAN_UNITS)})"
_SIMPLIFIED = str.maketrans("週個號後從間鐘時禮這幾", "周个号后从间钟时礼这几")
_WEEK = "(?:周|星期|礼拜)"
_SAID = r"( [a-z\d ]{1,60} )"


def _han_number(match: re.Match[str]) -> str:
    tens, has_ten, ones = match[0].rpartition("十")
    return str((10 * _DIGITS.get(tens, 1) if has_ten else 0) + _DIGITS.get(ones, 0))


def _han_weekday(match: re.Match[str]) -> str:
    name = WEEKDAYS[min("一二三四五六日天".index(match[2]), 6)]
    return f" {name} last week " if match[1] else f" on {name} "


def _date(match: re.Match[str]) -> str:
    year, month, day = match.groups("")
    name = MONTHS[int(month) - 1]
    return f" {day} {name} {year} " if day else f" in {name} {year} "


def _amount(form: str) -> Callable[[re.Match[str]], str]:
    units = _HAN_UNITS | _KOREAN_UNITS
    return lambda m: form.format(m[1] if m[1].isdigit() else "few", UNITS[units[m[2]]])


def _korean_weekday(match: re.Match[str]) -> str:
    name = WEEKDAYS["월화수목금토일".index(match[2])]
    return f" {name} last week " if match[1] else f" on {name} "


# Into Chinese, whose rules then apply. Most dates are written alike in both.
_JAPANESE: list[Rule] = [
    ("一昨日|おととい", "前天"),
    ("一昨年|おととし", "前年"),
    ("きのう|ゆうべ|昨[夜晩]", "昨天"),
    ("今朝|けさ|本日|きょう(?![だみ])", "今天"),
    ("昨年", "去年"),
    ("先[々先]", "上上"),
    ("先(?=[周月])", "上"),
    ("今(?=[周月])", "本"),
    (
        "(周?)の?([月火水木金土日])曜日?",
        lambda m: "周" + "一二三四五六日"["月火水木金土日".index(m[2])],
    ),
    ("[ヶケかカヵ箇]月间?", "个月"),
    (r"(?<=[\d一二三四五六七八九十数])周间", "周"),
    (r"(?<=[\d一二三四五六七八九十数])时间", "小时"),
    (r"(?<![月\d])(\d{1,3}|[一二三四五六七八九十数])日(?=前)", r"\1天"),
    (
        r"(?:過去|ここ|直近)(\d{1,3}|数)(?:日间?|(?=周|个月|年))",
        lambda m: f"过去{m[1]}" + "天" * ("日" in m[0]),
    ),
    ("数(?=天|周|个月|年)", "几"),
    ("から(?=.{1,12}まで)", "到"),
    ("より(?=[前后])", ""),
    ("以降|以來|から", "以来"),
]
_CHINESE: list[Rule] = [
    (f"(上个?)?{_WEEK}([一二三四五六日天])(?![共起直些])", _han_weekday),
    ("[二三]?十[一二三四五六七八九]?|[一二两兩三四五六七八九]", _han_number),
    (r"(?:(\d{4}) ?年 ?)?(?<!\d)(1[0-2]|0?[1-9]) ?月份?(?: ?(\d\d?) ?[日号])?", _date),
    (rf"(?<!\d)(\d{{1,3}}|几) ?{_HAN_UNIT}[以之]?前", _amount(" {} {} ago ")),
    (rf"(?:最近|过去|近|前)的?(\d{{1,3}}|几) ?{_HAN_UNIT}", _amount(" last {} {} ")),
    (r"(\d{4}) ?年", r" in \1 "),
    (r"(?<=[到至和与])(\d\d?)[日号]", r" \1 "),
    ("半年[以之]?前", " 6 month ago "),
    ("半个月[以之]?前", " 2 week ago "),
    (f"上上个?{_WEEK}", " week before last "),
    ("上上个?月", " month before last "),
    ("前年", " year before last "),
    ("上个?季度", " last quarter "),
    ("大前天", " 3 day ago "),
    ("前天", " day before yesterday "),
    ("昨[天日晚]", " yesterday "),
    ("今[天日早]", " today "),
    ("上个?周末", " last weekend "),
    (f"上1?个?{_WEEK}", " last week "),
    (f"(?:这个?|本){_WEEK}", " this week "),
    ("上1?个?月", " last month "),
    ("(?:这个?|本)月", " this month "),
    ("去年", " last year "),
    ("今年", " this year "),
    (f"{_SAID}[到至和与]{_SAID}(?:之间)?", r" between\1and\2"),
    (f"{_SAID}[之以]?前", r" before\1"),
    (f"{_SAID}[之以]?后", r" after\1"),
    (f"{_SAID}(?:以来|起|开始)", r" since\1"),
    (f"{_SAID}(?:まで|为止)", lambda m: m[0] if "between" in m[1] else f" until{m[1]}"),
]
_KOREAN: list[Rule] = [
    (r"(지난 ?주 ?)?([월화수목금토일])요일", _korean_weekday),
    (
        rf"\b({'|'.join(_KOREAN_NUMBERS)}) ?(?=시간|주|달)",
        lambda m: str(1 + _KOREAN_NUMBERS.index(m[1])),
    ),
    (rf"\b({'|'.join(_KOREAN_DAYS)})", lambda m: f"{1 + _KOREAN_DAYS.index(m[1])}일"),
    (r"\b일주일", "1주"),
    (r"\b며칠", "몇 일"),
    (r"(?:(\d{4}) ?년 ?)?(?<!\d)(1[0-2]|0?[1-9]) ?월(?: ?(\d\d?) ?일)?", _date),
    (rf"(?<!\d)(\d{{1,3}}|몇) ?{_KOREAN_UNIT} ?전", _amount(" {} {} ago ")),
    (rf"(?:최근|지난) ?(\d{{1,3}}|몇) ?{_KOREAN_UNIT}", _amount(" last {} {} ")),
    (r"(\d{4}) ?년", r" in \1 "),
    ("지지난 ?주", " week before last "),
    ("지지난 ?달", " month before last "),
    ("재작년", " year before last "),
    ("그저께|그제(?!서?야)", " day before yesterday "),
    ("어제|어저께|어젯밤|지난 ?밤|간밤", " yesterday "),
    ("오늘(?!날)", " today "),
    ("(?:지난|저번) ?주말", " last weekend "),
    (r"(?:지난|저번) ?주(?![문소제식차])", " last week "),
    (r"이번 ?주(?![문소제식차말])", " this week "),
    ("(?:지난|저번) ?달", " last month "),
    ("이번 ?달", " this month "),
    ("작년|지난 ?해", " last year "),
    ("올해|금년", " this year "),
    (f"{_SAID}(?:부터|에서) ?{_SAID}(?:까지|사이)", r" between\1and\2"),
    (rf"{_SAID}이?전(?:에|의|까지|\b)", r" before\1"),
    (rf"{_SAID}이?후(?:에|의|로|\b)", r" after\1"),
    (f"{_SAID}(?:부터|이래)", r" since\1"),
    (f"{_SAID}까지", r" until\1"),
]
_HAN, _HANGUL = re.compile("[\u3041-\u30ff\u3400-\u9fff]"), re.compile("[\uac00-\ud7af]")
_JAPANESE_SIGN = re.compile("[\u3041-\u30ff]|先[周月]|曜")


def translate(text: str) -> str | None:
    """None for a text in none of these scripts."""
    if _HANGUL.search(text):
        rules = _KOREAN
    elif _HAN.search(text):
        text = text.translate(_SIMPLIFIED)
        rules = _JAPANESE + _CHINESE if _JAPANESE_SIGN.search(text) else _CHINESE
    else:
        return None
    for pattern, english in rules:
        text = re.sub(pattern, english, text)
    return text
