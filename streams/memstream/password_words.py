"""The words that `passwords.py` goes by, in lower case. Most are patterns."""

import re

_END = r"(?![^\W\d_])"
_SUFFIXED = r"(?=(?:confirm|again|value|plain)|[\W\d_]|[^\x00-\x7f]|$)"

_LABELS = {
    "pass": rf"(?:w(?:or)?d|wort|[ -]?phrase|code|ord(?:et)?|e)?{_SUFFIXED}",
    "pw": f"d?{_END}",
    "psw": f"d?{_END}",
    "kennwort": _END,
    "wachtwoord": _END,
    "contrase": f"[ñn]y?a{_END}",
    "clave": f"(?: de acceso)?{_END}",
    "senha": _END,
    "mdp": _END,
    "parol": f"[aăe]{_END}",
    "kode": f"(?:(?<=adgangskode)n?|ord(?:et)?){_END}",
    "senord": f"(?:et)?{_END}",
    "salasana": f"(?:ni)?{_END}",
    "slo": f"(?<=[hg][ae]slo){_END}",
    "hasło": _END,
    "jelsz": f"(?:[óo]|avam){_END}",
    "lozinka": _END,
    "ifre": rf"(?<=[sş]ifre)(?:m|si|miz|niz)?{_END}",
    "kata ": f"(?:sandi|laluan)(?:nya|ku)?{_END}",
    "mật khẩu": "",
    "парол": f"(?:ь|ем|я|а|ата){_END}",
    "κωδικ": f"(?:ός|ό) πρόσβασης{_END}",
    "סיסמ": "[הא]",
    "كلمة ": "(?:ال)?(?:مرور|سر)",
    "رمز عبور": "",
    "گذرواژه": "",
    "पासवर्ड": "",
    "পাসওয়ার্ড": "",
    "รหัสผ่าน": "",
    "密码": "",
    "密碼": "",
    "口令": "",
    "パスワード": "",
    "비밀번호": "",
    "비번": "",
    "패스워드": "",
    "암호": "(?!화)",
}
"""For "password": a literal stem, which is quick to search for, and the pattern of the rest."""

DOUBTFUL = frozenset(("pass", "pw", "pwd", "psw", "clave", "mdp", "parola", "parole"))
"""Labels that have other meanings too."""
NOT_AFTER = ("[masked:", "palabra ", "boarding ", "boarding_", " 1", "by", "im", "com")

IS = (
    "is|was|will be|should be|'s|ist|lautet|war|est|c'est|es|era|é|è|e|este|är|er|on|jest|je"
    "|adalah|ialah|là|это|теперь|είναι|היא|هي"
)
UNSPACED_IS = (
    "(?:现在|已经?|就|还)?(?:是|为|為|(?:修?改|设置?|設定?|重置|换)[成为為])|は|が|を|는|은|가|คือ"
)
FILLERS = "now|still|just|simply|actually|currently|set to|jetzt|maintenant|ahora|agora|nu"
OF = (
    "for|of|to|on|at|in|i|we|that|you|here|now|für|zum|zur|vom|von|des|der|de|du|del|della|di|da|do"
    "|pour|para|per|voor|van|för|till|til|dla|pro|k|untuk|saya|của|от|для|к|на|wi-?fi"
)
"""What may follow the label and still speak of the password itself, as "hash" does not."""
TO = "to|auf|zu|en|par|a|por|para|in|naar|na|на|menjadi"
AS = "as|for|als|comme|como|come"
CHANGE = r"chang|set\b|updat|rotat|änder|setz|cambi|mud|alter|wijzig|zmieni|мен[ия]|ubah|ganti"

TECHNICAL = (
    "sha|md|argon2(?:id?|d)?|pbkdf|[bs]crypt|base|aes|rsa|utf|oauth|hmac|scram|fido|[2m]fa|wpa|psk"
    "|gcm|cbc|ntlmv|1password|auth0|k8s|i18n|e2e|ec2|s3|x|ed25519|varchar|u?int|tls|ipv|log4j"
)
"""Names that have digits in them, and come up in talk about passwords."""

ORDINARY_ENDINGS = (
    *("ed", "ing", "ble", "ly", "ive", "ous", "ful", "less", "ional", "ical", "ial", "ient"),
    *("ary", "ory", "tion", "sion", "ment", "where", "ness"),
)
ORDINARY = frozenset(
    """
    a about above absent accurate active after again all alphanumeric already also always an and any
    are as at attached automatic available awesome back bad be because been before being below best
    better blank bool boolean both broken but by bytes can case char characters choice clear common
    complex constant correct crucial current custom data default different difficult digits done
    down due dumb dummy dynamic easier easy either else empty enough enter error even every exact
    example expires fake false field file fine first fix for forgot forgotten free fresh from
    garbage generic given gone good great had hard harder has hash have her here hidden his how i if
    important in inactive incomplete incorrect input insecure inside int into invalid is it its just
    key kept known last later length letters like local lock long longer lost lower lowercase match
    me mine mismatch missing more much must my need never new next nice no none nonsense normal not
    now null number numbers numeric object obsolete of off ok okay old on once one only open or
    other our ours out over overdue perfect plain plaintext present private problem prompt public
    random ready real reset right safe same secret secretstr secure sent set short shorter should
    shown similar simple so solid some stale standard static still stolen str string strong stronger
    stupid success such sure test text than that the their theirs them then there these they this
    those time to today too tough tricky true two type under undefined unique unknown unsafe unset
    until up upper uppercase us use user username valid value varchar variable very was we weak
    weaker weird were what when which who why will with within without worse would written wrong yes
    yet you your yours erforderlich falsch vergessen ungültig obligatoire requis oublié obligatoria
    obligatorio incorrecta requerida obrigatória incorreta obbligatoria errata verplicht
    """.split()  # noqa: SIM905
)
"""With `ORDINARY_ENDINGS`, what ends "the password is …" without being the password."""

_PATTERNS = {stem: re.compile(stem + ending) for stem, ending in _LABELS.items()}
_ASCII_PATTERNS = {stem: label for stem, label in _PATTERNS.items() if stem.isascii()}
# One letter of each other stem. Most text that is not ASCII has only curly quotes or accents.
_OTHER_LETTERS = re.compile(f"[{''.join(max(stem) for stem in _LABELS if not stem.isascii())}]")
ANY_LABEL = re.compile("|".join(label.pattern for label in _PATTERNS.values()))


def label_places(lower: str) -> list[tuple[int, int]]:
    """In order. On a long text this is many times quicker than `ANY_LABEL`."""
    labels = _PATTERNS if not lower.isascii() and _OTHER_LETTERS.search(lower) else _ASCII_PATTERNS
    stems = [stem for stem in labels if stem in lower]
    return (
        sorted(at.span() for stem in stems for at in labels[stem].finditer(lower)) if stems else []
    )


def has_label(text: str) -> bool:
    return ANY_LABEL.search(lowered(text)) is not None


def lowered(text: str) -> str:
    """In lower case, and just as long."""
    return text.replace("İ", "i").lower()  # The only letter that grows in lower case.
