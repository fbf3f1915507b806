"""Finds secrets by what stands before them: a name, an option, a header or a URL's user.

A literal is a secret; code that fetches, passes or declares one is not.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

MIN_LENGTH = 4
MAX_JUDGED = 200  # an unquoted value is judged by this many characters, and then removed whole

_VALUE = (
    r"""(?:[bru]?(?P<quote>\\?["'`])(?P<quoted>(?:(?!(?P=quote))(?:[^\n\\]|\\.)){0,4096}+)(?P=quote)"""
    rf"""|["']?(?P<bare>[^\s"'`\\]{{1,{MAX_JUDGED}}}+))"""
)
_ASSIGNED = (
    r"""(?:_?\d{1,2}|_(?:base|id|value|prod|dev|live|test|b64))?(?:\\?["'])?\]?"""
    r"""(?P<sign>[ \t]{0,40}+(?::[ ]?(?:str|string|&str)[ ]?=|:=|=>|=(?!=)|:(?!:))[ \t]{0,40}+|[ ]|",[ ]?value[=:]|>)"""
)
# Each pattern runs on lower-case text and starts with the word that says whether it is worth running.
_NAMES = {
    word: re.compile(word + ending + _ASSIGNED + f"(?={_VALUE})")
    for word, ending in {
        "pass": "(?:word|wd|phrase)?",
        "pwd": "",
        "secret": "",
        "token": "",
        "key": "",
        "auth": "",
        "credential": "s?",
    }.items()
}
_NOT_A_WORD = r"(?=[a-z_-]{0,64}+[\d!@#$%^&*])"
# A default or a value that follows its quoted name. Lists of field names look alike, so it must not be a mere word.
_PAIRED = (
    r"""(?:["'], ?(?:"value": ?)?|" value=| \|\| | \?\? )["'](?!\w{0,20}pass)"""
    + _NOT_A_WORD
    + r"""(?P<secret>[^\s"']{6,256})"""
)
_PLACES = tuple(
    (word, re.compile(pattern))
    for word, pattern in (
        ("://", r"://[^\s:/@\"'<>]{0,100}+:(?!\d*[/?])(?P<secret>[^\s\"'<>@]{0,256}+(?:@[^\s/\"'<>]{0,256})?)@[\w\[$]"),
        ("://", r"://(?P<secret>[\w-]{24,256}+)@"),
        ("@tcp(", r":(?P<secret>[^\s:/\"']{1,256})@tcp\("),
        ("hooks.slack.com", r"hooks\.slack\.com/\w+/(?P<secret>[\w/]{20,})"),
        ("/api/webhooks/", r"/api/webhooks/\d+/(?P<secret>[\w-]{30,})"),
        ("sig", r"sig(?<=[?&-]sig)(?:nature)?=(?P<secret>[\w%+/=-]{20,})"),
        ("bearer ", r"bearer (?=[a-z_.-]{0,64}+[\d~+/=])(?P<secret>[\w.~+/=-]{12,})"),
        (
            "authorization",
            r"authorization[\\\"'\]]{0,3} ?[:=,] ?[\\\"']{0,2}(?:(?:basic|bearer|token|bot|apikey) |(?=[a-z]{0,64}+\d))"
            r"(?P<secret>[\w.~+/=:-]{8,})",
        ),
        ("cookie", r"cookie[\"']?: ?[\"']?(?P<secret>[\w.-]{1,64}+=[^\n\"']{8,})"),
        ("curl ", r" (?:-u|--user)[ =]?[\"']?[\w.@-]{1,100}+:(?!\d+\s)(?P<secret>[^\s\"']+)"),
        ("mysql", r"mysql(?:dump|admin)? [^\n|;&]{0,200}?(?<= )-p[\"']?(?!\d{4,5}\b)(?P<secret>[^\s\"']+)"),
        ("sshpass", r"sshpass -p ?[\"']?(?P<secret>[^\s\"']+)"),
        (" login ", r"(?:docker|podman|az|registry) login [^\n|;&]{0,200}?(?<= )-p [\"']?(?P<secret>[^\s\"']+)"),
        (" login ", r" login \S{1,100}+\s{1,9}password (?P<secret>\S+)(?=\s*?\n|$)"),
        ("redis-cli", r"redis-cli [^\n|;&]{0,200}?(?<= )-a [\"']?(?P<secret>[^\s\"']+)"),
        ("identified by", r"identified by '(?P<secret>[^'\n]{1,256})'"),
        ("password", r"password(?: is:? | ')(?=[a-z]{0,64}+[\d!@#$%^&*])(?P<secret>[^\s'\"]{5,256}[^\s'\".,])"),
        ("password", r"password(?:(?<=with password)|(?<=login password)) '(?P<secret>[^'\n]{1,256})'"),
        ("password", r"password(?::\*\*|\*\*:| \|| for \w{1,40}:) `?" + _NOT_A_WORD + r"(?P<secret>[^\s`]{6,256})"),
        ("password", "password" + _PAIRED),
        ("secret", "secret(?:_key)?" + _PAIRED),
        ("api key", r"api key(?: is|:) [`\"']?(?=[a-z_-]{0,64}+\d)(?P<secret>[\w-]{16,})"),
        ("auth=(", r"auth=\([\"'][^\n\"']{1,100}[\"'], ?[\"'](?P<secret>[^\n\"']{1,256})"),
        (" pass:", r" pass:(?<=[nt] pass:)(?P<secret>[^\s\"']+)"),
        ("sudo -s", r"echo [\"']?(?P<secret>[^\s\"']{1,256}+)[\"']? ?\| ?sudo -s "),
        ("secret set ", r"secret set \w{1,100} (?:--body|-b)[ =][\"']?(?P<secret>[^\s\"']+)"),
        ("value: ", r"(?:password|secret|token|_key)\"?\n[ +-]{1,40}value: [\"']?(?P<secret>[^\s\"']+)"),
    )
)
# Looking for the words takes most of the time. So each is looked for once, and none that holds a name which is absent.
_WORDS = dict.fromkeys([*_NAMES, *(word for word, _ in _PLACES)])
_STEMS = {word: next((name for name in _NAMES if name in word), word) for word in _WORDS}
_PLACES_BY_STEM = {stem: [place for place in _PLACES if _STEMS[place[0]] == stem] for stem in _STEMS.values()}
_PREFIX = re.compile(r"[\w.-]*", re.ASCII)
_SECRET_KEY = re.compile(
    r"(?:api|access|secret|private|signing|encryption|master|license|account|app|auth|client|service|role|admin"
    r"|subscription|session|hmac|jwt)[_.-]?$"
)
_ACCOUNTS = ("db_", "mysql_", "pg", "redis_", "smtp_", "mail_", "admin_", "user_", "root_", "auth_", "default_", "ssh")
_SECRET_TOKEN = re.compile(r"(?:api|access|auth|refresh|bearer|bot|session|secret|private|admin)[_.-]?$")
_PLACEHOLDER = re.compile(
    r"\$[{(]|\$[A-Z_]+\d?$|\$[a-z_]+$|[{<\[(].*[}>\])]$|\{\{|%[s(]|%\w+%$|\*+$|x{3,}|your[_ -]"
    r"|.*(?:\.\.\.|…|\[redacted|\[private)|[~.]{0,2}/[a-z._/-]+$"
    r"|(?i:none|null|nil|true|false|undefined|yes|no|on|off|str|string|bytes|int|bool|boolean|number|any|text|optional"
    r"|required|unknown|await|new|not|lambda|include|omit|same-origin|inherit|write|read|self)$"
)
_NEVER_SECRET = ("PWD=", "OLDPWD=", "PASS: ")  # the shell's folders, and a test's verdict
_REST_OF_WORD = re.compile(r"""[^\s"'`\\]*""")
_MARGIN = re.compile(r"(?:\S*\d[:-]|\s*\d+[→\t])?[ \t+-]*")  # of a diff, a search hit or a numbered listing
_LINE_END = re.compile(r"\n|\Z| {1,40}#")
_CODE = re.compile(r"[&*!]?[A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+)*+(?P<call>[(\[<{]|!\()?")
_SPEAKS_OF_SECRETS = re.compile(r"(?:(?<![a-z])|(?=[A-Z]))(?i:pass|pwd|secret|token|(?:api)?key|auth|cred)")
_OPAQUE = re.compile(r"[\w+/=.~:|%-]+", re.ASCII)
_CHANGE_OF_CLASS = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z].?[A-Z])")


def find(text: str, lowered: str) -> Iterator[Span]:
    """Spans of `text`; `lowered` is the same in lower case, character for character."""
    for stem in [stem for stem in _PLACES_BY_STEM if stem in lowered]:
        if stem in _NAMES:
            yield from _assigned(text, lowered, stem, _NAMES[stem])
        for word, pattern in _PLACES_BY_STEM[stem]:
            for match in pattern.finditer(lowered) if word in lowered else ():
                start, end = match.span("secret")
                if not _PLACEHOLDER.match(text[start:end]):
                    yield start, end


def _assigned(text: str, lowered: str, word: str, pattern: re.Pattern[str]) -> Iterator[Span]:
    at = 0
    while match := pattern.search(lowered, at):
        at = match.end()
        if match["sign"] == " " and "--" not in lowered[max(0, match.start() - 24) : match.start()]:
            continue  # prose, by far the commonest case
        if span := _secret(text, word, match):
            start, at = span
            if match["bare"] and at - start > MAX_JUDGED // 2 and (rest := _REST_OF_WORD.match(text, at)):
                at = rest.end()
            yield start, at


def _secret(text: str, word: str, match: re.Match[str]) -> Span | None:
    before = text[max(0, match.start() - 64) : match.start()]
    prefix = _PREFIX.findall(before[::-1])[0][::-1]
    name = prefix + text[match.start() : match.start("sign")]
    lead = before[: len(before) - len(prefix)].rpartition("\n")[2]
    sign, is_quoted = match["sign"], match["quoted"] is not None
    start, end = match.span("quoted" if is_quoted else "bare")
    value = text[start:end]
    is_option = name.startswith("--")
    is_variable = name.isupper() and sign == "="
    if (sign == " " and (not is_option or value.startswith("-"))) or (sign == ">" and not lead.endswith("<")):
        return None
    if not is_quoted:
        stops = "<" if sign == ">" else "&#" if lead.endswith(("?", "&")) else ";" if lead.endswith(";") else "\n"
        value = re.split(f"[{stops}]", value)[0].rstrip(",;)}]:.")
    if not value or _PLACEHOLDER.match(value) or (not is_quoted and value[0] in "{<[("):
        return None

    if _names_a_secret(word, prefix, name):
        is_setting = is_option or sign == ">" or lead.endswith(("?", "&", ";")) or name.isupper()
        if _LINE_END.match(text, start + len(value)):
            if is_variable and not is_quoted and lead in ("", "+", "-", "export ") and len(value) >= MIN_LENGTH:
                return start, start + len(value)  # a line of an .env file, however much it looks like code
            # A line of its own, as in YAML or an INI file.
            is_setting |= bool(sign in ("=", ": ") and _MARGIN.fullmatch(lead)) or (sign == " = " and not lead)
        is_secret = _is_literal(value, name) if is_quoted else _is_bare_literal(value, is_setting, is_variable)
    else:
        is_loose = word == "key" and not (name.isupper() and prefix) and not lead.endswith(("?", "&"))
        is_secret = not is_loose and name + sign not in _NEVER_SECRET and _is_random(value)
    return (start, start + len(value)) if is_secret else None


def _names_a_secret(word: str, prefix: str, name: str) -> bool:
    """False for a name that may as well hold something harmless, such as a parser's `token`."""
    match word:
        case "key":
            return bool(_SECRET_KEY.search(prefix.lower())) and not name.lower().endswith("id")
        case "token":
            return bool(_SECRET_TOKEN.search(prefix.lower())) or (name.isupper())
        case "pass" | "pwd":
            is_whole_word = name[len(prefix) :].lower().startswith(("password", "passwd", "passphrase"))
            return is_whole_word or prefix.lower().endswith(_ACCOUNTS)
        case _:
            return word == "secret"


def _is_literal(value: str, name: str) -> bool:
    is_label = _SPEAKS_OF_SECRETS.search(value) and re.fullmatch(r"[A-Z_]+|[A-Za-z][a-z]*(?:[A-Z][a-z]+)*:?", value)
    is_sentence = " " in value and ("pass" not in name.lower() or _SPEAKS_OF_SECRETS.search(value))
    return len(value) >= MIN_LENGTH and not is_label and not is_sentence


def _is_bare_literal(value: str, is_setting: bool, is_variable: bool) -> bool:
    code = _CODE.match(value)
    if code and code["call"] and not _is_random(code[0][:-1]):
        return False
    if code and code.end() == len(value) and not _is_random(value):
        if "." in value or "::" in value or "->" in value:
            return False
        if value[-1].isdigit() and "_" not in value:
            return len(value) >= 6
        is_setting |= len(value) >= 20 and "_" not in value  # too long for a name that says nothing of secrets
        return is_variable or (is_setting and len(value) >= MIN_LENGTH and not _SPEAKS_OF_SECRETS.search(value))
    return (is_variable or len(value) >= 6) and not (value.isdigit() and not is_setting)


def _is_random(value: str) -> bool:
    return (
        len(value) >= 16 and bool(_OPAQUE.fullmatch(value)) and len(_CHANGE_OF_CLASS.findall(value[:MAX_JUDGED])) >= 4
    )
