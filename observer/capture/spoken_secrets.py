"""Finds secrets that a sentence gives away: "the password for staging is X", "use X as the password", "密码是X".

The less a value looks like a password, the more plainly the sentence must say that it is one.
"""

import re
from collections.abc import Iterator

from observer.capture.named_secrets import Span, is_placeholder, looks_like_password

REACH = 100  # characters between the word and the start of its value

# In lower case, and without their endings.
_PASSWORDS = (
    *("password", "passwd", "passphrase", "passcode", "pwd", "pw", "p/w", "credentials", "creds", "pin code"),
    *("passwort", "kennwort", "mot de passe", "mdp", "contraseña", "contrasena", "clave", "senha", "palavra-passe"),
    *("wachtwoord", "lösenord", "passord", "adgangskode", "salasana", "hasło", "haslo", "heslo", "jelsz", "parola"),
    *("şifre", "kata sandi", "mật khẩu", "парол", "κωδικ", "סיסמ", "كلمة المرور", "كلمة السر", "رمز عبور", "पासवर्ड"),
    *("পাসওয়ার্ড", "รหัสผ่าน", "密码", "密碼", "口令", "パスワード", "暗証番号", "비밀번호", "비번", "암호", "패스워드"),
)
# Their values are never plain words.
_KEYS = (
    *("api key", "api-key", "access key", "license key", "licence key", "secret key", "encryption key", "master key"),
    *("api token", "access token", "auth token", "client secret", "access code", "api-schlüssel", "clé api"),
    *("clé d'api", "api-ключ", "ключ api", "密钥", "密鑰", "金鑰", "apiキー", "api 키"),
)
# These have harmless meanings too.
_AMBIGUOUS = (
    *("secret", "token", "the pin", "my pin", "schlüssel", "clé", "chave", "chiave", "jeton", "ключ", "токен"),
    *("секрет", "令牌", "トークン", "토큰"),
)
_WORDS = (*_PASSWORDS, *_KEYS, *_AMBIGUOUS)
_ASCII_WORDS = tuple(filter(str.isascii, _WORDS))

# Wide ranges are slow to compile, so the patterns are left for `re` to compile on first use.
_UNSPACED = "\u0e00-\u0eff\u3000-\u9fff\uac00-\ud7af\uff00-\uffef"
_ENDING = rf"(?:(?<=[{_UNSPACED}])|(?<![a-z])[^\W\d_]{{1,4}}|s|et|en|n?ya|on|si|m[iı]z|)(?![a-zA-Z0-9_(\[=/-]|\.\w)"
_PIECE = (
    r"""(?<![a-zA-Z0-9])(?:\*\*|["'`«„“‘「『]) ?(?P<quoted>[^\n"'`«»„“”‘’「」『』]{1,128}?) ?(?:\*\*|["'`»“”’」』])"""
    rf"|(?P<unspaced>[{_UNSPACED}])|(?P<bare>[^\s{_UNSPACED}]+)"
)
_IS = re.compile(
    r"(?:(?<!\w)(?:is|was|be|are|to|now|still|it['’]?s|ist|war|lautet|auf|est|en|es|era|a|por|é|para|è|(?<!is )in"
    r"|naar|är|er|on|jest|je|na|adalah|jadi|là|thành|это|на|теперь|είναι|היא|هي|[-–—→]|->)"
    r"|['’]s|[:=：是为為成はをに는은을를]|คือ)[\s:：]*$",
    re.IGNORECASE,
)
# What follows these is whose password it is.
_OF = re.compile(r"(?<!\w)(?:for|of|at|from|user|account|host|the|für|von|pour|de|du|do|del|di|для|от)\s*$", re.I)
_END_OF_SENTENCE = re.compile(r"[.!?;]$|[。！？；{}()=<|]|(?<!^-)>")
_AS_PASSWORD = (
    r"""(?<![^\s"'`])(?P<value>[^\s"'`]{6,128}+)["'`]? (?:as|is|for|als|ist|comme|como|come|как|作为|作為)"""
    r" ?(?:(?:the|my|our|your|a|das|new|db|admin|root) ){0,3}$"
)
# Turns of speech that announce a value, which must then look like a password.
_PHRASES = re.compile(
    r"\b(?:(?:(?:login|creds|credentials)(?: for [\w.-]{1,30})?(?: is| are|:)|(?:log|sign) ?in (?:with|as|using)) "
    r"(?:\S{1,60} / |(?:admin|root)[/:])|(?:log|sign) ?in as \S{1,60} with |user(?:name)?:? \S{1,60} pass:? "
    r"|(?:db|admin|root|ssh|wifi) pass(?::| is) "
    r"|(?:the|my|our) (?:\w{1,20} )?(?:pass is |password ?= ?|password \(|password, (?=\S{6,128},)))"
    r"(?P<value>[^\s)]{6,128}+)"
)
_NEXT_LINE = re.compile(r"(?:[:：]|(?<= i)s)\s{1,9}(?:```\w{0,9}\s{1,9})?(?P<value>[^\s`]{6,128}+)[ \t]*(?:\n|$)")
_PLAINLY = re.compile(r"(?: (?:for|of|on) [\w -]{1,40})? is:? |\s?[是为為は]\s?")
_LAST_WORD = re.compile(r"[.,!]?[ \t]*(?:\n|$)|[.,] ")
# What is said of a password, where a password of plain letters could stand.
_STATE = re.compile(
    r"(?i).*(?:ed|ing|ly|ble|ive|ent|ant|al|ous|ful|less|ory|ary|ic|en|ure|id|ect|where|text|pass(?:word)?|secret)$"
    r"|(?:wrong|empty|blank|right|short|strong|simple|stale|unset|there|random|private|unique|known|shown|default"
    r"|enough|better|longer|shorter|weaker|stronger|complex|absent|obsolete|unsafe|bcrypt|scrypt|lowercase)$"
)


def find(text: str) -> Iterator[Span]:
    lowered = text.replace("İ", "i").lower()  # the one letter whose lower case is longer
    if "pass" in lowered or "log" in lowered or "sign" in lowered or "cred" in lowered:
        for match in _PHRASES.finditer(lowered):
            start, value = match.start("value"), text[slice(*match.span("value"))].rstrip(".,;")
            if looks_like_password(value):
                yield start, start + len(value)
    for word in _ASCII_WORDS if text.isascii() else _WORDS:
        if word not in lowered:
            continue
        # A short word may be the end of another. Longer ones form compounds, as in "Datenbankpasswort".
        alone = "(?<![a-z])" if word.isascii() and len(word) < 7 else ""
        for match in re.finditer(f"{re.escape(word)}{_ENDING}", lowered):
            start, end = match.span()
            if not re.compile(rf"{alone}(?<![_.$])").match(lowered, start):
                continue
            if span := _value_after(text, end, word):
                yield span
            elif word in _PASSWORDS:
                before = re.compile(_AS_PASSWORD).search(text, max(0, start - REACH), start)
                if before and looks_like_password(before["value"]):
                    yield before.span("value")


def _value_after(text: str, at: int, word: str) -> Span | None:
    line = text[at : at + 4 * REACH].partition("\n")[0]
    for piece in re.finditer(_PIECE, line):
        if piece.start() > REACH:
            return None
        gap, is_quoted = line[: piece.start()], piece["quoted"] is not None
        start, value = piece.start(piece.lastgroup or 0), piece["quoted"] or piece[0]
        if piece["bare"]:
            value = value.rstrip(".,;:)?\"'`")
            if value.startswith(":"):
                gap, start, value = f"{gap}:", start + 1, value[1:]
        span = at + start, at + start + len(value)
        is_last = bool(_LAST_WORD.match(text, span[1]))
        if not piece["unspaced"] and _is_value(value, word, gap, is_quoted, is_last):
            return span
        if line.startswith(word, piece.start()) and (piece["unspaced"] or value == word):
            return None  # the word again, which is nearer to any value, and gets its own turn
        if not is_quoted and _END_OF_SENTENCE.search(piece[0].strip("()")):
            return None
    below = _NEXT_LINE.match(text, at + len(line.rstrip()) - 1)
    return below.span("value") if below and _is_value(below["value"], word, ":", False, False) else None


def _is_value(value: str, word: str, gap: str, is_quoted: bool, is_last: bool) -> bool:
    """`gap` is what stands between the word and the value."""
    if len(value) < 4 or is_placeholder(value):
        return False
    is_stated, is_next = bool(_IS.search(gap[-20:])), not gap.strip()
    if looks_like_password(value):
        is_strong = bool(re.search(r"[a-z].*[A-Z\d].*[!@#$%^&*]|[A-Z].*[a-z].*\d|[a-z][!@#$%^&*]+\d", value))
        if word in _PASSWORDS:
            return is_stated or is_next or (is_strong and not _OF.search(gap))
        if len(gap) > REACH // 2 or gap.startswith('"'):
            return False
        is_long = len(value) >= 16 and len(re.findall(r"\d+", value)) >= 3
        # With a hyphen, a dot or an underscore, it is more often what the secret is called.
        is_plain = value.isalnum() and bool(_PLAINLY.fullmatch(gap) or (word in _KEYS and is_stated))
        if word in _KEYS:
            return is_plain or ((is_strong or is_long) and (is_stated or is_next))
        is_said = is_stated and not (gap.startswith(":") and word.isascii())
        return is_said and (is_strong or is_long or (is_plain and is_last))
    may_be_words = word in _PASSWORDS and word not in ("pwd", "credentials", "clave")
    if not may_be_words or not is_stated or gap.lstrip()[:1] in ":=\"'`":
        return False  # settings and code are judged by their names
    if value.isdigit():
        return len(value) >= 6 or is_quoted or is_last
    is_words = bool(re.fullmatch(r"[^\W\d_]+(?:[ -][^\W\d_]+)*!?", value)) and not _STATE.match(value)
    if is_quoted:
        return is_words and len(gap) <= REACH // 2
    return is_words and value.isascii() and len(value) >= 6 and is_last and bool(_PLAINLY.fullmatch(gap))
