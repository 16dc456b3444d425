import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.times import from_epoch, parse_zone
from memstream_workers.text.timephrases import FOREVER_S, periods
from support.samples import DAY, NOW, found, index_of, memory


@pytest.mark.parametrize(
    ("phrase", "start", "end"),
    [
        ("today", "2026-03-18", "2026-03-19"),
        ("Yesterday's call", "2026-03-17", "2026-03-18"),
        ("the day before yesterday", "2026-03-16", "2026-03-17"),
        ("last week", "2026-03-09", "2026-03-16"),
        ("last weekend", "2026-03-14", "2026-03-16"),
        ("last month", "2026-02-01", "2026-03-01"),
        ("this year", "2026-01-01", "2027-01-01"),
        ("last Wednesday", "2026-03-11", "2026-03-12"),
        ("3 days ago", "2026-03-15", "2026-03-16"),
        ("two weeks ago", "2026-03-01", "2026-03-08"),
        ("in the past month", "2026-02-18", "2026-03-18"),
        ("last 10 days", "2026-03-08", "2026-03-18"),
        ("in May 2023", "2023-05-01", "2023-06-01"),
        ("in May", "2025-05-01", "2025-06-01"),
        ("last March", "2025-03-01", "2025-04-01"),
        ("on 8th of May, 2023", "2023-05-08", "2023-05-09"),
        ("on Feb. 3", "2026-02-03", "2026-02-04"),
        ("October 13, 2023", "2023-10-13", "2023-10-14"),
        ("2024-02-29", "2024-02-29", "2024-03-01"),
        ("the last week of August 2023", "2023-08-01", "2023-09-01"),
        ("during 2022", "2022-01-01", "2023-01-01"),
        ("last summer", "2025-06-01", "2025-09-01"),
    ],
)
def test_phrases(phrase, start, end):
    [period] = periods(f"what broke {phrase}?", NOW)
    assert [from_epoch(time).date().isoformat() for time in period] == [start, end]


def days(text, **options):
    return [
        "" if abs(time) == FOREVER_S else from_epoch(time).date().isoformat().removeprefix("2026-")
        for period in periods(text, NOW, **options)
        for time in period
    ]


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("what broke before March 3?", "", "03-03"),
        ("before March 20", "", "03-20"),
        ("prior to March 3", "", "03-03"),
        ("later than 5 March", "03-06", ""),
        ("up to yesterday", "", "03-18"),
        ("March 3-5", "03-03", "03-06"),
        ("3–5 March", "03-03", "03-06"),
        ("2026-03-01 to 2026-03-05", "03-01", "03-06"),
        ("3-Mar-2026", "03-03", "03-04"),
        ("the invoices of 02/2026", "02-01", "03-01"),
        ("last quarter", "2025-10-01", "01-01"),
        ("in Q3", "2025-07-01", "2025-10-01"),
        ("Who came on the 25th?", "02-25", "02-26"),
        ("the 5th of last month", "02-05", "02-06"),
        ("the week before last", "03-02", "03-09"),
        ("há quinze dias", "03-03", "03-04"),
        ("a reunião de terça", "03-17", "03-18"),
        ("antes de terça", "", "03-17"),
        ("después del lunes", "03-17", ""),
        ("del lunes al viernes", "03-09", "03-14"),
        ("前年", "2024-01-01", "2025-01-01"),
        ("until March 3", "", "03-04"),
        ("after the 3rd of March", "03-04", ""),
        ("since January", "01-01", ""),
        ("since last week", "03-09", ""),
        ("since Monday", "03-16", ""),
        ("before 2025", "", "2025-01-01"),
        ("between 3 and 7 March", "03-03", "03-08"),
        ("between March 3 and 25", "03-03", "03-26"),
        ("between March and May 2023", "2023-03-01", "2023-06-01"),
        ("from December to February", "2025-12-01", "03-01"),
        ("from 2026-01-05 to 2026-01-09", "01-05", "01-10"),
        ("between Monday and Thursday", "03-09", "03-13"),
        ("the week before 9 March 2026", "03-02", "03-10"),
        ("on 19.01.2026", "01-19", "01-20"),
        ("02.03.2026", "03-02", "03-03"),
        ("on 1/19/2026", "01-19", "01-20"),
        ("since 19/01", "01-19", ""),
        ("O que combinámos na semana passada?", "03-09", "03-16"),
        ("o que pedi há três dias", "03-15", "03-16"),
        ("encomendas antes de 3 de março", "", "03-03"),
        ("o que fiz em 02/03/2026", "03-02", "03-03"),
        ("o que fiz na sexta-feira passada", "03-13", "03-14"),
        ("¿Qué pedí ayer?", "03-17", "03-18"),
        ("¿Qué pedí el martes pasado?", "03-17", "03-18"),
        ("pedidos entre el 3 y el 7 de marzo", "03-03", "03-08"),
        ("¿Qué compré en mayo de 2023?", "2023-05-01", "2023-06-01"),
        ("Qu'est-ce que j'ai commandé le mois dernier ?", "02-01", "03-01"),
        ("ce qui a été dit il y a deux jours", "03-16", "03-17"),
        ("les commandes depuis le 1er février", "02-01", ""),
        ("Qu'ai-je fait l'année dernière ?", "2025-01-01", "01-01"),
        ("Was habe ich vor drei Tagen bestellt?", "03-15", "03-16"),
        ("Was war vor dem 3. März?", "", "03-03"),
        ("Was habe ich letzte Woche gesagt?", "03-09", "03-16"),
        ("Bestellungen vom 3. bis 7. März", "03-03", "03-08"),
        ("Что я заказывал на прошлой неделе?", "03-09", "03-16"),
        ("что было 8 мая 2023 года", "2023-05-08", "2023-05-09"),
        ("заказы с 3 по 7 марта", "03-03", "03-08"),
        ("что я купил в феврале", "02-01", "03-01"),
        ("我上周订了什么？", "03-09", "03-16"),
        ("上周二我们说了什么", "03-10", "03-11"),
        ("三天前的订单", "03-15", "03-16"),
        ("3月3日之前的订单", "", "03-03"),
        ("2023年五月发生了什么", "2023-05-01", "2023-06-01"),
        ("去年2月的订单", "2025-02-01", "2025-03-01"),
        ("in February last year", "2025-02-01", "2025-03-01"),
        ("3月3日到7日的订单", "03-03", "03-08"),
        ("어제 저녁에 뭐 먹었지?", "03-17", "03-18"),
        ("어제 전시회에서 뭘 봤지?", "03-17", "03-18"),
        ("그저께 누가 왔지?", "03-16", "03-17"),
        ("지난주 화요일에 뭐 했지?", "03-10", "03-11"),
        ("지난달에 산 것", "02-01", "03-01"),
        ("사흘 전에 주문한 것", "03-15", "03-16"),
        ("3월 3일 이전에 온 택배", "", "03-03"),
        ("3월 3일부터 3월 7일까지", "03-03", "03-08"),
        ("きのう何を食べた？", "03-17", "03-18"),
        ("一昨日の会議", "03-16", "03-17"),
        ("先週の火曜日に何をした？", "03-10", "03-11"),
        ("先月の注文", "02-01", "03-01"),
        ("3日前に何を買った？", "03-15", "03-16"),
        ("3月3日から7日までの注文", "03-03", "03-08"),
        ("3月3日より前に届いたもの", "", "03-03"),
        ("Cosa ho mangiato ieri sera?", "03-17", "03-18"),
        ("Cosa ho detto l'altro ieri?", "03-16", "03-17"),
        ("Cosa ho ordinato la settimana scorsa?", "03-09", "03-16"),
        ("gli ordini prima del 3 marzo", "", "03-03"),
        ("Wat heb ik drie dagen geleden besteld?", "03-15", "03-16"),
        ("Wat at ik gisteravond?", "03-17", "03-18"),
        ("Co jadłem wczoraj?", "03-17", "03-18"),
        ("Dün akşam ne yedim?", "03-17", "03-18"),
        ("3 gün önce ne aldım?", "03-15", "03-16"),
        ("Vad åt jag igår?", "03-17", "03-18"),
        ("Що я замовляв минулого тижня?", "03-09", "03-16"),
        ("ماذا أكلت أمس؟", "03-17", "03-18"),
        ("पिछले महीने मैंने क्या खरीदा?", "02-01", "03-01"),
        ("เมื่อวานกินอะไร", "03-17", "03-18"),
        ("Hôm qua tôi ăn gì?", "03-17", "03-18"),
        ("Apa yang saya pesan minggu lalu?", "03-09", "03-16"),
        ("Τι έφαγα χθες;", "03-17", "03-18"),
    ],
)
def test_ranges_numbers_and_other_languages(text, start, end):
    assert days(text) == [start, end]


def test_days_are_the_callers():
    zone = parse_zone("-07:00")
    evening = NOW + 14 * 3600  # Wednesday at 19:00 there, and Thursday in UTC.
    index = index_of(*(memory(str(n), "Dinner out.", time=evening - n * DAY) for n in (1, 2, 3)))
    assert found(index, "dinner yesterday", now=NOW + 4 * 3600, zone=zone)[0] == "1"


def test_a_range_comes_first():
    index = index_of(
        *(memory(str(n), "Stand-up.", time=NOW - (18 - n) * DAY) for n in range(6, 16))
    )
    assert set(found(index, "stand-up before March 8")[:2]) == {"6", "7"}


@pytest.mark.parametrize(
    "text",
    [
        *("may I march on?", "order 2023", "2023-02-30", "my last name", "on 02/03/2026"),
        *("upgrade to 1.4.22", "open 24/7", "life on Mars", "Wo ist hier der Ausgang?"),
        *("a segunda encomenda", "一个订单", "the 3rd option", "ticket 2024-11-77"),
        *("Dun & Bradstreet", "지난 주문 내역", "先生の本", "कलम कहाँ है", "real estate"),
    ],
)
def test_what_names_no_time(text):
    assert periods(text, NOW) == []


PIECES = ["last", "past", "the", "in", "0", "31", "999", "2023", "may", "feb", "years", "days"]
PIECES += [
    "ago",
    "a few",
    "winter",
    "monday",
    ",",
    "of",
    "between",
    "and",
    "before",
    "19.01.",
    "3月",
    "到",
]
PIECES += ["de", "vor", "назад", "неделю", "十", "3월", "전", "曜日", "gün önce", "İ", "٣"]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.floats(-6.2e10, 2.5e11))
def test_any_words_at_any_time_give_ordered_periods(pieces, now):
    assert all(start <= end for start, end in periods(" ".join(pieces), now))
