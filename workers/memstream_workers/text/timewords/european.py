"""Dates, ranges and relative times in seven European languages."""

import re
from collections.abc import Callable
from functools import cached_property

from memstream_workers.text.stopwords import STOP_WORDS
from memstream_workers.text.timewords.english import MONTHS, UNITS, WEEKDAYS, Rule

_SEASONS = ("spring", "summer", "autumn", "winter")
_NUMBERS = (*map(str, (*range(1, 11), 15, 20, 30)), "few")

_PARTS = {
    "SPAN": rf"(?:{'|'.join(('weekend', *UNITS, *MONTHS, *WEEKDAYS, *_SEASONS))})\b",
    "MONTH": rf"(?:{'|'.join(MONTHS)})\b",
    "WEEKDAY": rf"(?:{'|'.join(WEEKDAYS)})\b",
    "SEASON": rf"(?:{'|'.join(_SEASONS)})\b",
    "AMOUNT": rf"(?:\d{{1,3}}|few) (?:{'|'.join(UNITS)})\b",
}


class _Language:
    def __init__(self, markers: str, words: str, first: list[Rule], then: list[Rule]) -> None:
        """`words` has a pattern for each month, weekday, unit, season and number, in that order.

        The rules in `first` see the language itself, and those in `then` see those in English.
        """
        calendar = re.findall(r"[a-z]{4,}", " ".join(words.split()[: len(MONTHS + WEEKDAYS)]))
        self.markers = frozenset(markers.split()).union(calendar).difference(MONTHS)
        english = (*MONTHS, *WEEKDAYS, *UNITS, *_SEASONS, *_NUMBERS)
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
_ITALIAN = _Language(
    "che cosa ho abbiamo il lo gli di del della dello dell nel mio mia quale ieri oggi settimana "
    "scorsa scorso mese anno giorni prima dopo tra fra dal fa la le e a in mi",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre "
    "lunedi martedi mercoledi giovedi venerdi sabato domenica "
    "minut[oi] or[ae] giorn[oi] settiman[ae] mes[ei] ann[oi] primavera estate autunno inverno "
    "un[ao']? due tre quattro cinque sei sette otto nove dieci quindici venti trenta "
    "qualche|alcun[ei]|poch[ei]",
    [
        ("l'altro ?ieri|ieri l'altro|avantieri", "day before yesterday"),
        ("ieri", "yesterday"),
        ("oggi|stamattina|stamani", "today"),
        ("fine settimana", "weekend"),
        ("un'ora", "1 ora"),
    ],
    [
        ("(AMOUNT) fa", r"\1 ago"),
        ("ultim[ie] (AMOUNT)", r"last \1"),
        ("(SPAN) (?:scors|passat)[oa]|(?:scors|ultim)[oa] (SPAN)", r"last \1\2"),
        ("quest(?:[oa] |')(SPAN)", r"this \1"),
        ("(?:in|nel) (SEASON|weekend)", r"over the \1"),
        ("(?<!last )(?<!this )(WEEKDAY)", r"on \1"),
        (r"dal? (\S+(?: MONTH)?) al? (?=\d|MONTH)(\S+)", r"between \1 and \2"),
        ("prima d(?:i|el|ell[ao]?)", "before"),
        ("dopo", "after"),
        ("da(?:l|ll[ao]?)?", "since"),
        ("fino al?|entro", "until"),
        ("[tf]ra", "between"),
        ("e", "and"),
        ("nel|a(?= MONTH)", "in"),
        ("il|l[ao]|l(?=')", ""),
    ],
)
_DUTCH = _Language(
    "wat ik wij we heb hebben heeft het een van op mijn welke hoe waar gisteren vandaag vorige "
    "vorig maand jaar dagen geleden sinds voor tussen afgelopen deze er is de en in was",
    "januari februari maart april mei juni juli augustus september oktober november december "
    "maandag dinsdag woensdag donderdag vrijdag zaterdag zondag "
    "minuut|minuten uur|uren dag(?:en)? week|weken maand(?:en)? jaar|jaren "
    "lente|voorjaar zomer herfst|najaar winter "
    "een twee drie vier vijf zes zeven acht negen tien vijftien twintig dertig paar|enkele",
    [
        ("eergisteren", "day before yesterday"),
        ("gister(?:en)?(?:avond|middag|ochtend)?", "yesterday"),
        ("vandaag|vanochtend|vanmorgen|vanmiddag", "today"),
        ("een paar", "paar"),
    ],
    [
        ("(AMOUNT) geleden", r"\1 ago"),
        ("vorige?|afgelopen|laatste(?= AMOUNT)", "last"),
        ("(?:deze|dit) (SPAN)", r"this \1"),
        ("in (?:de|het) (SEASON|weekend)", r"over the \1"),
        ("op", "on"),
        (r"van (\S+(?: MONTH)?) tot(?: en met)?", r"between \1 and"),
        (r"voor(?= \d| MONTH)", "before"),
        ("na", "after"),
        ("sinds|vanaf", "since"),
        ("tot", "until"),
        ("tussen", "between"),
        ("en", "and"),
        ("de|het", ""),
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
_LATIN = (_PORTUGUESE, _SPANISH, _FRENCH, _GERMAN, _ITALIAN, _DUTCH)
_CYRILLIC = re.compile("[а-я]")
_WORD = re.compile("[a-z]+")


def readings(text: str) -> list[str]:
    """One for each language that the text is likeliest to be in. English has none."""
    languages = [_RUSSIAN] if _CYRILLIC.search(text) else _likeliest(_WORD.findall(text))
    return [language.translate(text).replace("'", " ") for language in languages]


def _likeliest(words: list[str]) -> list[_Language]:
    counts = [sum(word in language.markers for word in words) for language in _LATIN]
    english = sum(word in STOP_WORDS for word in words)
    if not max(counts) or max(counts) <= english:
        return []
    return [language for language, n in zip(_LATIN, counts, strict=True) if n == max(counts)]
