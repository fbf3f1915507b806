"""Finds secrets by what stands before them: a name, an option, a header or a URL's user.

A literal is a secret; code that fetches, passes or declares one is not.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

MIN_LENGTH = 4
MAX_JUDGED = 200  # an unquoted value is judged by this many characters, and then removed whole

_VALUE = (
    r"""(?:[bru]?(?P<quote>\\?["'`])(?P<quoted>(?>(?:(?!(?P=quote))(?:[^\n\\]|\\.)){0,4096}))(?P=quote)"""
    rf"""|["']?(?P<bare>[^\s"'`\\]{{1,{MAX_JUDGED}}}+))"""
)
_ASSIGNED = (
    r"""(?:_?\d{1,2}|"""
    r"""_(?:base|id|value|prod|production|staging|dev|local|live|test|old|new|b64))?(?:\\?["'])?\]?"""
    r"""(?P<sign>[ \t]{0,40}+(?::[ ]?(?:str|string|&str)[ ]?=|:=|=>|=(?!=)|:(?!:))[ \t]{0,40}+|[ ]|",[ ]?value[=:]|>)"""
)
# Each pattern runs on lower-case text and starts with the word that says whether it is worth running.
_NAMES = {
    word: re.compile(word + ending + _ASSIGNED + f"(?={_VALUE})")
    for word, ending in {
        "pass": "(?:word|wd|phrase|code|wort)?",
        "pwd": "",
        "pw": "",
        "psk": "",
        "senha": "",
        "contrasena": "",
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
_ARGUMENTS = r"(?:[^\n|;&]|(?<=\\)\n){0,300}?(?<=\s)"  # of one command, which may go on after a backslash
_WORD = r"""(?P<quote>\\?["'])?(?P<secret>(?(quote)[^\n"']{1,256}?(?=(?P=quote))|[^\s"'`\\-][^\s"'`]*))"""
# Programs, and what comes right before the password among their arguments.
_CLIENTS = {
    ("mysql", "mariadb", "mycli"): r"-p(?!\d{4,5}\b|(?:ort|rint|ath|erm|rune)\b)",
    ("mongo",): r"-p ?(?![\d.:]+(?:\s|$))",
    ("redis-cli", "valkey-cli", "keydb-cli"): r"(?:-a|auth|requirepass) ",
    ("sqlcmd", "bcp ", "ipmitool", "mosquitto_"): r"(?-i:-P) ?",
    ("cqlsh", "cypher-shell", "rabbitmqadmin", "xfreerdp"): r"(?:-p |/p:)",
    ("docker login", "podman login", "az login", "registry login", "oc login", "skopeo login", "cf login"): r"-p[ =]?",
    ("twine upload",): r"-p ",
    ("ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami", "ldappasswd"): r"(?-i:-w) ?",
    ("keytool", "jarsigner"): r"-(?:src|dest)?(?:store|key)pass ",
    ("zip ", "unzip "): r"(?-i:-P) ",
    ("7z ", "rar ", "unrar "): r"-p",
    ("ssh-keygen",): r"(?-i:-[NP]) ",
    ("smbclient", "rpcclient"): r"-u ?[\w.\\/-]{1,100}%",
    ("curl ", "lftp "): r"(?:-[a-z]{0,6}u|--(?:proxy-)?user)[ =]?[\"']?[\w.@\\-]{1,100}+[:,](?!\d+\s)",
    ("http ", "https "): r"(?:-a|--auth)[ =][\"']?[\w.@-]{1,100}+:",
    ("htpasswd",): r"-[a-z]{0,4}b[a-z]{0,4} (?:\S{1,200} ){1,2}(?=\S{1,200}(?:\s*$| [|>&]|\n))",
    ("rabbitmqctl",): r"(?:add_user|change_password) \S{1,100} ",
    ("openssl enc", "openssl aes"): r"(?-i:-k) ",
    ("net use",): r"/user:\S{1,100} (?!/)",
    ("nmcli",): r"(?:password|wifi-sec\.psk) ",
    (" config set ", " configure set "): r"\S{0,100}(?:password|secret|token|secret_access_key|api[_-]?key) ",
}
# Case tells `-P` from `-p`, so these run on the text as it was written.
_COMMANDS = tuple(
    (program, rf"(?i)(?<![a-z])(?:{re.escape(program.strip())})[a-z_-]{{0,12}}(?= ){_ARGUMENTS}{option}{_WORD}")
    for programs, option in _CLIENTS.items()
    for program in programs
)
_PIPED = r"(?:echo(?: -n)?|printf(?: [\"']?%s(?:\\n)?[\"']?)?) "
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
        ("sqlplus", r"sqlplus (?:-\w{1,9} ){0,4}[\"']?\w{1,60}/(?P<secret>[^\s@/\"']{1,100})"),
        ("vault login ", r"vault login (?!\S{0,40}=)" + _NOT_A_WORD + _WORD),
        ("-securestring ", r"convertto-securestring (?:-string )?" + _WORD + r"[\"']? -asplaintext"),
        ("--from-literal", r"--from-literal[= ][\"']?[\w.-]{0,40}(?:password|secret|token|api[_-]?key)=" + _WORD),
        (
            "pin",
            r"(?<![a-z])pin(?:[ _-]?(?:code|number))?"
            r"(?:(?: (?:for|of) [\w ]{1,30})? (?:is|ist|lautet|est|es)|['?]s|(?<=code)|(?<=number)|:|(?<=_pin)=) ?"
            r"(?P<secret>\d{4,8})(?![.-]?\w)",
        ),
        (
            "password=",
            r"\b(?:host|user|dbname|port)=[^\s,]{1,100}+ password=" + _NOT_A_WORD + r"(?P<secret>[^\s\"']{6,256})",
        ),
        ("cred", r"cred(?:ential)?s=[\"']?[\w.@-]{1,64}+:" + _NOT_A_WORD + r"(?P<secret>[^\s\"'/]{6,256})"),
        ("sshpass", r"sshpass -p ?" + _WORD),
        ("-stdin", _PIPED + _WORD + r"\\?[\"']? ?\|[^\n|]{0,200}--pass(?:word|phrase)-stdin"),
        ("-stdin", r"--password-stdin[^\n|<]{0,200}<<< ?" + _WORD),
        ("--with-token", _PIPED + _WORD + r"\\?[\"']? ?\|[^\n|]{0,200}--with-token"),
        ("chpasswd", r"echo [\"']?[\w.-]{1,64}:(?P<secret>[^\s\"']{1,256}+)[\"']? ?\| ?(?:sudo )?chpasswd"),
        (" login ", r" login \S{1,100}+\s{1,9}password (?P<secret>\S+)(?=\s*?\n|$)"),
        ("requirepass", r"(?:--|(?m:^))requirepass " + _WORD),
        ("identified ", r"identified (?:with \w{1,40} )?by (?P<quote>['\"])(?P<secret>[^'\"\n]{1,256})(?P=quote)"),
        ("password", r"password(?:(?<=with password)|(?<=login password)) '(?P<secret>[^'\n]{1,256})'"),
        ("password", r"password(?::\*\*|\*\*:| \|| for \w{1,40}:) `?" + _NOT_A_WORD + r"(?P<secret>[^\s`]{6,256})"),
        ("password", r"password ?(?:= ?n)?'" + _NOT_A_WORD + r"(?P<secret>[^\s']{6,256})'"),
        ("password", "password" + _PAIRED),
        ("secret", "secret(?:_key)?" + _PAIRED),
        ("auth=(", r"auth=\([\"'][^\n\"']{1,100}[\"'], ?[\"'](?P<secret>[^\n\"']{1,256})"),
        (" pass:", r" pass:(?<=[nt] pass:)(?P<secret>[^\s\"']+)"),
        ("sudo -s", r"echo [\"']?(?P<secret>[^\s\"']{1,256}+)[\"']? ?\| ?sudo -s "),
        ("secret set ", r"secret set \w{1,100} (?:--body|-b)[ =][\"']?(?P<secret>[^\s\"']+)"),
        (
            "value: ",
            r"(?:password|secret|token|_(?:key|pass|passwd|pwd|pw))\"?\n[ +-]{1,40}value: [\"']?(?P<secret>[^\s\"']+)",
        ),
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
_ACCOUNT = re.compile(
    r"(?:db|database|sql|pg|postgres|mariadb|mongo|redis|rabbit|mq|smtp|imap|mail|ftp|ldap|proxy|vpn|wifi|ssh|admin"
    r"|user|root|auth|default|login|store|key|sa)[_.-]?$"
)
_STAGE = re.compile(r"(?:first|second|single|multi|one|two|last|next|render|by|com|sur|over|should|must|all|old)_?$")
_COUNT = re.compile(r"[\d.%]{1,5}$|[/~]")
_DIGIT_OR_SIGN = re.compile(r"[\d@#$%^&*+]|[!?].|[a-z][A-Z].*!$")
_HARMLESS = re.compile(
    r"^[~.]{0,2}/|^[-@#$]\D*$|^--|://|\b[CF](?:#|\+\+)$|[\s(){}\[\]<>\\|`]|=.|::|^[\w./-]+\.[a-z]{1,5}(?::[\d:-]+)?$|^[\w.+-]+@[\w-]+\.[a-z.]+$"
    r"|^@?[a-z_.-]+(?:/[\w.-]+)+/?$|^v?\d[\d.,:x+-]*-?(?:[a-z]{1,2}|(?:char|digit|bit|byte|day|hour|min|sec)[a-z]*)?$"
    r"|^(?i:(?:hmac-?)?(?:sha|md|aes|rsa|utf|base|argon|pbkdf|oauth|[hre]s|ed|rfc|iso|tls|ipv|u?int|float|pkcs|x)"
    r"[-#v]?\d+(?:id|[a-z])?(?:-\w+)*|1password|pass(?:word)?_?\d|[a-z_]+\*)$"
)
_SECRET_TOKEN = re.compile(r"(?:api|access|auth|refresh|bearer|bot|session|secret|private|admin)[_.-]?$")
_PLACEHOLDER = re.compile(
    r"\$[{(]|\$[A-Z_]+\d?$|\$[a-z_]+$|[{<\[(].*[}>\])]$|\{\{|%[s(]|%\w+%$|\*+$|(?:[\w-]{0,12}[_-])?(?:x{3,}|your[_ -])"
    r"|.*(?:\.\.\.|…|\[redacted|\[private)|[~.]{0,2}/[a-z._/-]+$|[A-Za-z]:[\\/]"
    r"|(?i:none|null|nil|true|false|undefined|yes|no|on|off|str|string|bytes|int|bool|boolean|number|any|text|optional"
    r"|required|unknown|await|new|not|lambda|include|omit|same-origin|inherit|write|read|self|disabled)$"
)
_NEVER_SECRET = ("PWD=", "OLDPWD=", "PASS: ")  # the shell's folders, and a test's result
_REST_OF_WORD = re.compile(r"""[^\s"'`\\]*""")
_MARGIN = re.compile(r"(?:\S*\d[:-]|\s*\d+[→\t])?[ \t+-]*")  # of a diff, a search hit or a numbered listing
_LINE_END = re.compile(r"\n|\Z| {1,40}#")
_CODE = re.compile(r"[&*!]?[A-Za-z_$][\w$]*+(?>(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+)*)(?P<call>[(\[<{]|!\()?")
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
                if not is_placeholder(text[start:end]):
                    yield start, end
    for program, command in _COMMANDS if " " in text else ():
        for match in re.finditer(command, text) if program in lowered else ():
            if not is_placeholder(match["secret"]):
                yield match.span("secret")


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.match(value))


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

    if _names_a_secret(word, prefix, name, value) and name + sign not in _NEVER_SECRET:
        is_setting = is_option or sign == ">" or lead.endswith(("?", "&", ";")) or name.isupper()
        if _LINE_END.match(text, start + len(value)):
            if is_variable and not is_quoted and lead in ("", "+", "-", "export ") and len(value) >= MIN_LENGTH:
                return start, start + len(value)  # a line of an .env file, however much it looks like code
            # A line of its own, as in YAML or an INI file.
            is_setting |= bool(sign in ("=", ": ") and _MARGIN.fullmatch(lead)) or (sign == " = " and not lead)
        is_secret = _is_literal(value, name) if is_quoted else _is_bare_literal(value, is_setting, is_variable)
    else:
        is_loose = word in ("key", "pw") and not (name.isupper() and prefix) and not lead.endswith(("?", "&"))
        is_secret = not is_loose and name + sign not in _NEVER_SECRET and _is_random(value)
    return (start, start + len(value)) if is_secret else None


def _names_a_secret(word: str, prefix: str, name: str, value: str) -> bool:
    """False for a name that may as well hold something harmless, such as a parser's `token`."""
    match word:
        case "key":
            return bool(_SECRET_KEY.search(prefix.lower())) and not name.lower().endswith("id")
        case "token":
            return bool(_SECRET_TOKEN.search(prefix.lower())) or (name.isupper())
        case "pass" | "pwd" | "pw":
            rest, prefix = name[len(prefix) :].lower(), prefix.lower()
            if rest.startswith(("passw", "passphrase", "passcode")) or _ACCOUNT.search(prefix):
                return True
            # `pass` is also a test's result or a stage, and `pwd` a folder. Their values are words, counts and paths.
            is_own_word = not prefix[-1:].isalpha() and not _STAGE.search(prefix)
            is_variable = name.isupper() and prefix.endswith("_")
            return is_own_word and (looks_like_password(value) or (is_variable and not _COUNT.match(value)))
        case "auth":
            return prefix.lower().endswith("cli_")
        case _:
            return word in ("secret", "psk", "senha", "contrasena")


def looks_like_password(value: str) -> bool:
    """Letters with digits or signs among them, and not a path, an address, a quantity, code or a standard's name."""
    has_mix = any(map(str.isalpha, value)) and _DIGIT_OR_SIGN.search(value)
    return len(value) >= 6 and bool(has_mix) and not _HARMLESS.search(value) and not is_placeholder(value)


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
