"""Other languages' words for times, put into the English that `timephrases` reads.

dateparser was tried: it takes milliseconds a query, gives points where we need periods, and reads
an order's number as a year. All patterns here see folded text, without case or accents.
"""

import re
from collections.abc import Callable
from functools import cached_property

from memstream_workers.text.stopwords import STOP_WORDS
from memstream_workers.text.words import fold

MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_UNITS = ("minute", "hour", "day", "week", "month", "year")
_SEASONS = ("spring", "summer", "autumn", "winter")
_NUMBERS = (*map(str, (*range(1, 11), 15, 20, 30)), "few")

_PARTS = {
    "SPAN": rf"(?:{'|'.join(('weekend', *_UNITS, *MONTHS, *WEEKDAYS, *_SEASONS))})\b",
    "MONTH": rf"(?:{'|'.join(MONTHS)})\b",
    "WEEKDAY": rf"(?:{'|'.join(WEEKDAYS)})\b",
    "SEASON": rf"(?:{'|'.join(_SEASONS)})\b",
    "AMOUNT": rf"(?:\d{{1,3}}|few) (?:{'|'.join(_UNITS)})\b",
}
Rule = tuple[str, str | Callable[[re.Match[str]], str]]


class _Language:
    def __init__(self, markers: str, words: str, first: list[Rule], then: list[Rule]) -> None:
        """`words` has a pattern for each month, weekday, unit, season and number, in that order.

        The rules in `first` see the language itself, and those in `then` see those in English.
        """
        calendar = re.findall(r"[a-z]{4,}", " ".join(words.split()[: len(MONTHS + WEEKDAYS)]))
        self.markers = frozenset(markers.split()).union(calendar).difference(MONTHS)
        english = (*MONTHS, *WEEKDAYS, *_UNITS, *_SEASONS, *_NUMBERS)
        self._rules = [*first, *zip(words.split(), english, strict=True), *then]

    @cached_property
    def _compiled(self) -> list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]]:
        return [(re.compile(rf"\b(?:{_expanded(a)})(?!\w)"), b) for a, b in self._rules]

    def translate(self, text: str) -> str:
        for pattern, english in self._compiled:
            text = pattern.sub(english, text)
        return text


def _expanded(pattern: str) -> str:
    return re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], pattern)


_PORTUGUESE = _Language(
    "o que eu os da do dos na no nas nos em de foi um uma ha meu minha voce qual nao ontem hoje "
    "anteontem semana passada passado mes desde antes depois entre dias a as me ano",
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro "
    "segunda-feira terca(?:-feira)? quarta-feira quinta-feira sexta(?:-feira)? sabado domingo "
    "minutos? horas? dias? semanas? mes(?:es)? anos? primavera verao outono inverno "
    "uma? dois|duas tres quatro cinco seis sete oito nove dez quinze vinte trinta "
    "alguns|algumas|uns|umas",
    [
        ("anteontem|antes de ontem", "day before yesterday"),
        ("ontem", "yesterday"),
        ("hoje|esta manha", "today"),
        ("fim de semana|final de semana", "weekend"),
        ("(segunda|quarta|quinta)(?= feira| passada|[?.!,]|$)(?: feira)?", r"\1-feira"),
        (r"(?:o |n?o )?dia (\d\d?)|(\d\d?)o", r"\1\2"),
    ],
    [
        ("(?:ha|faz) (AMOUNT)(?: atras)?|(AMOUNT) atras", r"\1\2 ago"),
        ("ultim[oa]s (AMOUNT)", r"last \1"),
        ("(SPAN) (?:passad[oa]|anterior)|(?:ultim|passad)[oa] (SPAN)", r"last \1\2"),
        ("[nd]?es[ts][ea] (SPAN)", r"this \1"),
        ("n[oa] (SEASON|weekend)", r"over the \1"),
        ("n[oa] (WEEKDAY)", r"on \1"),
        (r"de (\S+(?: de MONTH)?) (?:a|ate) (?=\d|MONTH|WEEKDAY)(\S+)", r"between \1 and \2"),
        ("antes d[eoa]", "before"),
        ("depois d[eoa]|apos", "after"),
        ("desde|a partir d[eoa]", "since"),
        ("ate", "until"),
        ("entre", "between"),
        ("e", "and"),
        ("em|durante", "in"),
        ("de (WEEKDAY)", r"on \1"),
        ("de", "of"),
        ("[oa]s?", ""),
    ],
)
_SPANISH = _Language(
    "que el la los las en de del mi yo fue un una hace cual ayer hoy anoche anteayer semana "
    "pasada pasado mes desde antes despues entre hasta y dias a me no ano",
    "enero febrero marzo abril mayo junio julio agosto sep?tiembre octubre noviembre diciembre "
    "lunes martes miercoles jueves viernes sabado domingo "
    "minutos? horas? dias? semanas? mes(?:es)? anos? primavera verano otono invierno "
    "una? dos tres cuatro cinco seis siete ocho nueve diez quince veinte treinta "
    "unos|unas|algunos|algunas",
    [
        ("anteayer|antier|antes de ayer", "day before yesterday"),
        ("ayer|anoche", "yesterday"),
        ("hoy|esta manana", "today"),
        ("fin de semana|finde", "weekend"),
        (r"dia (\d\d?)", r"\1"),
    ],
    [
        ("hace (AMOUNT)|(AMOUNT) atras", r"\1\2 ago"),
        ("ultim[oa]s (AMOUNT)", r"last \1"),
        ("(SPAN) (?:pasad[oa]|anterior)|(?:ultim|pasad)[oa] (SPAN)", r"last \1\2"),
        ("est[ea] (SPAN)", r"this \1"),
        ("(?:en|el) (SEASON|weekend)", r"over the \1"),
        ("el (WEEKDAY)", r"on \1"),
        (r"del? (\S+(?: de MONTH)?) al? (?=\d|MONTH|WEEKDAY)(\S+)", r"between \1 and \2"),
        ("antes del?", "before"),
        ("despues del?|tras", "after"),
        ("desde|a partir del?", "since"),
        ("hasta", "until"),
        ("entre", "between"),
        ("y", "and"),
        ("en|durante", "in"),
        ("del (WEEKDAY)", r"on \1"),
        ("del?", "of"),
        ("el|l[ao]s?", ""),
    ],
)
_FRENCH = _Language(
    "que qu le la les en de du des ce est ai je j nous mon ma et il y quel quelle hier aujourd "
    "semaine derniere dernier mois depuis avant apres entre jours a on me au annee",
    "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre "
    "lundi mardi mercredi jeudi vendredi samedi dimanche "
    "minutes? heures? jours? semaines? mois ans?|annees? printemps ete automne hiver "
    "une? deux trois quatre cinq six sept huit neuf dix quinze vingt trente quelques",
    [
        ("avant[- ]hier", "day before yesterday"),
        ("hier", "yesterday"),
        ("aujourd'hui|ce matin", "today"),
        ("week-end", "weekend"),
        ("1er", "1"),
    ],
    [
        ("il y a (AMOUNT)", r"\1 ago"),
        (r"(\d+|few) dernier(?:e?s) (SPAN)", r"last \1 \2"),
        ("(SPAN) (?:derniere?|passee?)|derniere? (SPAN)", r"last \1\2"),
        ("ce(?:t|tte)? (SPAN)", r"this \1"),
        ("(?:en|au) (SEASON)", r"over the \1"),
        ("(?<!last )(WEEKDAY)", r"on \1"),
        (r"d[eu] (\S+(?: MONTH)?) au? (?=\d|MONTH|WEEKDAY)(\S+)", r"between \1 and \2"),
        ("avant", "before"),
        ("apres", "after"),
        ("depuis|a partir d[eu]", "since"),
        ("jusqu'(?:au?|en)", "until"),
        ("entre", "between"),
        ("et", "and"),
        ("en|pendant|au month d[e']", "in"),
        ("l[ea]|l(?=')", ""),
    ],
)
_GERMAN = _Language(
    "was ich wir habe haben hat der die das dem den im am ist war und wo wie mein meine hier "
    "gestern vorgestern heute letzte letzten letztes woche monat seit vor nach zwischen tagen "
    "vom bis letzten letzter diese diesen jahr an in",
    "januar|janner februar marz april mai juni juli august september oktober november dezember "
    "montag dienstag mittwoch donnerstag freitag samstag|sonnabend sonntag "
    "minuten? stunden? tag(?:en?)? wochen? monat(?:en?|s)? jahr(?:e[ns]?)? "
    "fruhling|fruhjahr sommer herbst winter "
    "ein(?:e[mrn]?)? zwei drei vier funf sechs sieben acht neun zehn funfzehn zwanzig "
    "drei(?:ss|ß)ig einigen|paar",
    [
        ("vorgestern", "day before yesterday"),
        ("gestern", "yesterday"),
        ("heute", "today"),
        ("wochenende", "weekend"),
        ("ein paar", "paar"),
        (r"(?<!\.)(\d\d?)\.(?= )", r"\1"),
    ],
    [
        ("vor (AMOUNT)", r"\1 ago"),
        ("(?:letzt|vergangen|vorig)e[nmrs]?", "last"),
        ("diese[nmrs]?", "this"),
        ("(?:im|am) (SEASON|weekend)", r"over the \1"),
        ("am", "on"),
        ("im(?: year)?|(?:anfang|mitte|ende)(?= MONTH)", "in"),
        (r"vo[nm] (\S+(?: MONTH)?) bis(?: zum)?", r"between \1 and"),
        ("vor", "before"),
        ("nach", "after"),
        ("seit|ab", "since"),
        ("bis(?: zum)?", "until"),
        ("zwischen", "between"),
        ("und", "and"),
        ("de[mnr]", ""),
    ],
)
_RUSSIAN = _Language(
    "",
    "январ[ьяею]м? феврал[ьяею]м? март(?:[аеу]|ом)? апрел[ьяею]м? ма[йяею]м? июн[ьяею]м? "
    "июл[ьяею]м? август(?:[аеу]|ом)? сентябр[ьяею]м? октябр[ьяею]м? ноябр[ьяею]м? декабр[ьяею]м? "
    "понедельника? вторника? сред[ауы] четверга? пятниц[ауы] суббот[ауы] воскресень[ея] "
    "минут[ауы]? час(?:а|ов)? день|дня|дней недел[яиюеь] месяц(?:а|е|ев)? год[ау]?|лет "
    "весной летом осенью зимой "
    "один|одну два|две|пару три четыре пять шесть семь восемь девять десять пятнадцать двадцать "
    "тридцать несколько",
    [
        ("позавчера", "day before yesterday"),
        (r"вчера\w*", "yesterday"),
        (r"сегодня\w*", "today"),
        ("выходны[ех]", "weekend"),
        (r"(\d\d?)-?(?:го|е|м)", r"\1"),
    ],
    [
        ("(AMOUNT) назад", r"\1 ago"),
        ("(SPAN) назад", r"1 \1 ago"),
        (r"прошл\w+|последн\w+(?= AMOUNT)", "last"),
        (r"последн\w+", "past"),
        (r"эт(?:от|ой|ом|у|им|их)|текущ\w+", "this"),
        ("(?<!last )(?<!this )(SEASON|weekend)", r"over the \1"),
        ("во? (WEEKDAY)", r"on \1"),
        (r"со? (\S+(?: MONTH)?) (?:по|до)", r"between \1 and"),
        ("до|перед|раньше", "before"),
        ("после|позже", "after"),
        ("со?", "since"),
        ("между", "between"),
        ("и", "and"),
        ("во?", "in"),
    ],
)
_LATIN = (_PORTUGUESE, _SPANISH, _FRENCH, _GERMAN)

_DIGITS = {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"两": 2, "兩": 2}
_HAN_UNITS = {"分钟": 0, "小时": 1, "天": 2, "周": 3, "星期": 3, "礼拜": 3, "个月": 4, "年": 5}
_HAN_UNIT = f"个?({'|'.join(_HAN_UNITS)})"
_SIMPLIFIED = str.maketrans("週個號後從間鐘時禮這幾", "周个号后从间钟时礼这几")
_WEEK = "(?:周|星期|礼拜)"
_SAID = r"((?: [a-z\d ]+ )+)"


def _han_number(match: re.Match[str]) -> str:
    tens, has_ten, ones = match[0].rpartition("十")
    return str((10 * _DIGITS.get(tens, 1) if has_ten else 0) + _DIGITS.get(ones, 0))


def _han_weekday(match: re.Match[str]) -> str:
    name = WEEKDAYS[min("一二三四五六日天".index(match[2]), 6)]
    return f" {name} last week " if match[1] else f" on {name} "


def _han_date(match: re.Match[str]) -> str:
    year, month, day = match.groups("")
    name = MONTHS[int(month) - 1]
    return f" {day} {name} {year} " if day else f" in {name} {year} "


def _han_amount(form: str) -> Callable[[re.Match[str]], str]:
    return lambda m: form.format(m[1].replace("几", "few"), _UNITS[_HAN_UNITS[m[2]]])


_CHINESE: list[Rule] = [
    (f"(上个?)?{_WEEK}([一二三四五六日天])(?![共起直些])", _han_weekday),
    ("[二三]?十[一二三四五六七八九]?|[一二两兩三四五六七八九]", _han_number),
    (r"(?:(\d{4}) ?年 ?)?(?<!\d)(1[0-2]|0?[1-9]) ?月份?(?: ?(\d\d?) ?[日号])?", _han_date),
    (rf"(?<!\d)(\d{{1,3}}|几) ?{_HAN_UNIT}[以之]?前", _han_amount(" {} {} ago ")),
    (rf"(?:最近|过去|近|前)的?(\d{{1,3}}|几) ?{_HAN_UNIT}", _han_amount(" last {} {} ")),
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
]
_HAN = re.compile("[\u3400-\u9fff]")
_CYRILLIC = re.compile("[а-я]")
_WORD = re.compile("[a-z]+")


def in_english(text: str) -> tuple[str, bool]:
    """The text folded, with its times in English, and whether it writes the day first."""
    text = " ".join(fold(text).replace("’", "'").split())
    if _HAN.search(text):
        text = text.translate(_SIMPLIFIED)
        for pattern, english in _CHINESE:
            text = re.sub(pattern, english, text)
        return " ".join(text.split()), False
    languages = [_RUSSIAN] if _CYRILLIC.search(text) else _likeliest(_WORD.findall(text))
    # Where the words do not tell two languages apart, each has its say.
    readings = [language.translate(text).replace("'", " ") for language in languages]
    return " ".join(" | ".join(readings or [text]).split()), bool(languages)


def _likeliest(words: list[str]) -> list[_Language]:
    counts = [sum(word in language.markers for word in words) for language in _LATIN]
    english = sum(word in STOP_WORDS for word in words)
    if not max(counts) or max(counts) <= english:
        return []
    return [language for language, n in zip(_LATIN, counts, strict=True) if n == max(counts)]
