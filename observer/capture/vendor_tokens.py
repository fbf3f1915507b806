"""Finds secrets that are known by their own shape: a vendor's format, or noise soon after a word such as "key"."""

import re
import string
from collections.abc import Iterator

MIN_LENGTH = 20

# A shape may only fail after a bounded stretch, or once for each word. That keeps the search linear.
_SHAPES = (
    r"sk-(?:ant|proj|svcacct|admin|or|lf)-[\w-]{20,}",  # Anthropic, OpenAI, OpenRouter, Langfuse
    r"sk[-_][A-Za-z0-9]{20,}",
    r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}",  # Stripe
    r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}",
    r"gl(?:pat|ptt|rt|dt|cbt|soat)-[\w.-]{19,}\w",  # GitLab
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b|ABSK[A-Za-z0-9+/=]{40,}",  # AWS
    r"AIza[\w-]{35}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",  # Google
    r"[\w.-]{3}\dQ~[\w~.-]{31,34}",  # Microsoft Entra
    r"(?:xox[a-z]|xapp)-\d[\w-]{10,}",  # Slack
    r"eyJ(?<!-eyJ)(?<!_eyJ)[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]*+){1,3}",  # JSON web tokens
    r"eyJ[\w-]{16,200}+\.eyJ[\w.-]{16,}",  # the same, joined to a word or cut short
    r"[MNO][A-Za-z0-9]{23,25}\.[\w-]{6}\.[\w-]{27,38}\b",  # Discord
    r"AA[A-H][\w-]{32}(?<=\d:[\w-]{35})",  # Telegram
    r"SG\.[\w-]{16,32}\.[\w-]{30,}",  # SendGrid
    r"(?:SK|key-)[0-9a-f]{32}\b|[0-9a-f]{32}-us\d\d?\b",  # Twilio, Mailgun, Mailchimp
    r"(?:npm|hf|gsk|r8|sbp|shpat|shpss|shpca|do[opr]_v1|lin_api|ntn|secret|rubygems|dckr_oat)_[A-Za-z0-9]{30,}",
    r"(?:xai|pplx|pul|tvly|nvapi|NRAK|PMAK|xkeysib)-[A-Za-z0-9]{24,}[\w-]*",
    r"(?:dckr_pat|glsa|glc|sntry[su]|figd|lsv2_(?:pt|sk)|pcsk|sb_secret|pscale_(?:tkn|pw)|nfp)_[\w+/=-]{24,}",
    r"pypi-AgE[\w-]{30,}|hv[sbr]\.[\w-]{24,}|dp\.(?:pt|st|sa)\.[\w.-]{30,}|dapi[0-9a-f]{32}|ATATT3[\w=-]{30,}",
    r"sq0(?:atp|csp)-[\w-]{22,}|tskey-[a-z]+-[\w-]{20,}|AGE-SECRET-KEY-1[A-Z0-9]{50,}|\w{14}\.atlasv1\.[\w-]{40,}",
    r"LS0tLS1CRUdJTi[A-Za-z0-9+/]{0,16}(?:UFJJVkFURS|BSSVZBVEU|QUklWQVRF)[A-Za-z0-9+/=]*",  # a key block in base64
)
_TOKEN = re.compile(rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=%[23][0DAd]))(?:{'|'.join(_SHAPES)})", re.ASCII)
_LETTERS = (string.ascii_letters + string.digits + "_-.~").encode()
_MASK = bytes(ord("x") if byte in _LETTERS else ord(" ") for byte in range(256))
_RUN = b"x" * MIN_LENGTH
# Random text has a digit, or capitals in a row. Most long names in code have neither.
_RANDOM = re.compile(r"[0-9]|[A-Z][A-Z]|[A-Z].[A-Z]")
_NOISE = re.compile(r"(?<![\w+/-])(?!sha\d+-|toolu_|call_|msg_|req_)[\w+/-]{20,}+=*+(?!\.\w|\()", re.ASCII)
_ANNOUNCED = re.compile(
    r"(?:pass(?:word|wd|phrase)|secret|token|credential|(?<!public.)(?<!pub)key)(?!word|board|ize)"
    r".{0,24}(?:[|>]-?\n *)?\Z",
    re.IGNORECASE,
)
_SAME_CLASS = re.compile(r"[a-z]+|[A-Z]+|[0-9]+")
_TAIL = re.compile(r"[\w.~+/=-]*", re.ASCII)


def find(text: str, ascii_text: bytes) -> Iterator[tuple[int, int]]:
    """Spans of `text`; `ascii_text` is the same with one byte for each character."""
    mask = ascii_text.translate(_MASK) + b" "
    end = 0
    while (start := mask.find(_RUN, end)) >= 0:
        end = mask.find(b" ", start)
        if not _RANDOM.search(text, start, end):
            continue
        if tail := _TAIL.match(text, end):  # base64 goes on past "+", "/" and "="
            end = tail.end()
        for token in _TOKEN.finditer(text, start, end):
            yield token.span()
        for word in _NOISE.finditer(text, start, end + 1):
            if _ANNOUNCED.search(text, max(0, word.start() - 60), word.start()) and _is_noise(word[0][:200]):
                yield word.span()


def _is_noise(word: str) -> bool:
    """Letters of both cases and digits, changing far more often than in a name. Hashes and UUIDs have one case."""
    is_mixed = word != word.lower() and word != word.upper() and any(map(str.isdigit, word))
    return is_mixed and len(_SAME_CLASS.findall(word)) > 0.4 * len(word)
