"""The commonest relative times, in the languages that have no rules of their own."""

import re
import unicodedata
from functools import cache

from memstream_workers.text.words import UNSPACED, fold

_ENGLISH = (
    *("today", "yesterday", "day before yesterday", "this week", "last week", "this month"),
    *("last month", "this year", "last year", "# day ago", "# week ago", "# month ago"),
)
# A row has a cell for each of those, with `/` between spellings and `#` for a number.
_LANGUAGES = {
    "Arabic": "اليوم; أمس/بالأمس/الأمس/البارحة; أول أمس/أول من أمس; هذا الأسبوع; الأسبوع الماضي;"
    "هذا الشهر; الشهر الماضي; هذا العام/هذه السنة; العام الماضي/السنة الماضية;"
    "قبل # أيام/منذ # أيام; قبل # أسابيع/منذ # أسابيع; قبل # أشهر/منذ # أشهر",
    "Bulgarian": "днес; вчера/снощи; завчера; тази седмица; миналата седмица; този месец;"
    "миналия месец; тази година; миналата година; преди # дни; преди # седмици; преди # месеца",
    "Catalan": "avui; ahir; abans-d'ahir; aquesta setmana; setmana passada; aquest mes;"
    "mes passat; aquest any; any passat; fa # dies; fa # setmanes; fa # mesos",
    "Czech": "dnes/dneska; včera; předevčírem; tento týden; minulý týden; tento měsíc;"
    "minulý měsíc; letos; minulý rok/vloni; před # dny; před # týdny; před # měsíci",
    "Danish": "i dag; i går/i aftes; i forgårs; denne uge; sidste uge; denne måned; sidste måned;"
    "i år; sidste år; # dage siden; # uger siden; # måneder siden",
    "Finnish": "tänään; eilen; toissapäivänä; tällä viikolla; viime viikolla; tässä kuussa;"
    "viime kuussa; tänä vuonna; viime vuonna; # päivää sitten; # viikkoa sitten;"
    "# kuukautta sitten",
    "Greek": "σήμερα; χθες/χτες/εχθές; προχθές/προχτές; αυτή την εβδομάδα;"
    "περασμένη εβδομάδα/προηγούμενη εβδομάδα; αυτόν τον μήνα; περασμένο μήνα/προηγούμενο μήνα;"
    "φέτος; πέρυσι/πέρσι; πριν από # ημέρες/πριν από # μέρες/πριν # μέρες;"
    "πριν από # εβδομάδες; πριν από # μήνες",
    "Hebrew": "היום; אתמול/אמש; שלשום; השבוע; בשבוע שעבר/שבוע שעבר; החודש; בחודש שעבר; השנה;"
    "בשנה שעברה; לפני # ימים; לפני # שבועות; לפני # חודשים",
    "Hindi": "आज; कल; परसों; इस हफ्ते/इस हफ़्ते/इस सप्ताह; पिछले हफ्ते/पिछले हफ़्ते/पिछले सप्ताह;"
    "इस महीने; पिछले महीने; इस साल; पिछले साल; # दिन पहले; # हफ्ते पहले/# सप्ताह पहले; # महीने पहले",
    "Hungarian": "mai napon; tegnap/tegnapi; tegnapelőtt; ezen a héten; múlt héten;"
    "ebben a hónapban; múlt hónapban; idén; tavaly; # napja/# nappal ezelőtt;"
    "# hete/# héttel ezelőtt; # hónapja/# hónappal ezelőtt",
    "Indonesian": "hari ini/tadi pagi; kemarin/tadi malam/semalam; kemarin lusa; minggu ini;"
    "minggu lalu/minggu kemarin/minggu lepas; bulan ini; bulan lalu/bulan kemarin/bulan lepas;"
    "tahun ini; tahun lalu/tahun lepas; # hari lalu/# hari yang lalu;"
    "# minggu lalu/# minggu yang lalu; # bulan lalu/# bulan yang lalu",
    "Norwegian": "i dag; i går; i forgårs; denne uken/denne uka; forrige uke; denne måneden;"
    "forrige måned; i år; i fjor; # dager siden; # uker siden; # måneder siden",
    "Persian": "امروز; دیروز/دیشب; پریروز; این هفته; هفته گذشته/هفته پیش; این ماه;"
    "ماه گذشته/ماه پیش; امسال; پارسال/سال گذشته; # روز پیش; # هفته پیش; # ماه پیش",
    "Polish": "dzisiaj/dziś; wczoraj; przedwczoraj; tym tygodniu;"
    "zeszłym tygodniu/ubiegłym tygodniu;"
    "tym miesiącu; zeszłym miesiącu/ubiegłym miesiącu; tym roku; zeszłym roku/ubiegłym roku;"
    "# dni temu; # tygodnie temu/# tygodni temu; # miesiące temu/# miesięcy temu",
    "Romanian": "astăzi/azi; ieri/aseară; alaltăieri; săptămâna aceasta/săptămâna asta;"
    "săptămâna trecută; luna aceasta/luna asta; luna trecută; anul acesta; anul trecut;"
    "acum # zile; acum # săptămâni; acum # luni",
    "Swedish": "idag; igår; i förrgår; den här veckan/denna vecka; förra veckan;"
    "den här månaden; förra månaden; i år; förra året/i fjol; # dagar sedan; # veckor sedan;"
    "# månader sedan",
    "Thai": "วันนี้; เมื่อวาน/เมื่อคืน; เมื่อวานซืน; สัปดาห์นี้/อาทิตย์นี้; สัปดาห์ที่แล้ว/อาทิตย์ที่แล้ว;"
    "เดือนนี้; เดือนที่แล้ว; ปีนี้; ปีที่แล้ว; # วันก่อน/# วันที่แล้ว; # สัปดาห์ที่แล้ว; # เดือนที่แล้ว",
    "Turkish": "bugün; dün/dünkü; evvelsi gün; bu hafta; geçen hafta; bu ay; geçen ay;"
    "bu yıl/bu sene; geçen yıl/geçen sene; # gün önce; # hafta önce; # ay önce",
    "Ukrainian": "сьогодні; вчора/учора; позавчора; цього тижня; минулого тижня; цього місяця;"
    "минулого місяця; цього року; минулого року/торік; # дні тому/# днів тому;"
    "# тижні тому/# тижнів тому; # місяці тому/# місяців тому",
    "Vietnamese": "hôm nay/sáng nay; hôm qua/tối qua; hôm kia; tuần này; tuần trước; tháng này;"
    "tháng trước; năm nay; năm ngoái; # ngày trước; # tuần trước; # tháng trước",
}
# Italian has this word too, and its own rules need it for "l'altro ieri".
_ITALIAN = r"(?<!altro )(?!ieri l'altro)"
_LETTER = rf"(?![{UNSPACED}])[\w\u0900-\u0963]"
_NUMBER = re.compile(r"\d{1,3}")
_DISTINCT_CHARS = 5
"""A shorter phrase is another language's word once it has lost its accents."""


def translate(text: str) -> str:
    """The text must have single spaces, and still have its accents."""
    pattern, english = _compiled()

    def replace(found: re.Match[str]) -> str:
        number = _NUMBER.search(found[0])
        phrase = english[_NUMBER.sub("#", found[0])]
        return f" {phrase.replace('#', str(int(number[0]))) if number else phrase} "

    return pattern.sub(replace, unicodedata.normalize("NFC", text).lower())


@cache
def _compiled() -> tuple[re.Pattern[str], dict[str, str]]:
    english = {}
    for row in _LANGUAGES.values():
        for cell, phrase in zip(row.split(";"), _ENGLISH, strict=True):
            for spelling in unicodedata.normalize("NFC", cell).strip().split("/"):
                english[spelling] = phrase
                if len(spelling) >= _DISTINCT_CHARS:
                    english[fold(spelling)] = phrase
    longest_first = map(re.escape, sorted(english, key=len, reverse=True))
    spellings = "|".join(longest_first).replace(r"\#", _NUMBER.pattern)
    return re.compile(rf"(?<!{_LETTER}){_ITALIAN}(?:{spellings})(?!{_LETTER})"), english
