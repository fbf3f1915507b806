"""Takes out of an error message what differs from run to run, and tells whether enough is left to know it by."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

_PATH = re.compile(r"(?<![\w.@~:/\\-])(?:[A-Za-z]:|~|file://)?(?>(?:[\w.@+-]*+[/\\]++(?=[\w.@+-]))+)")
_VARYING = (
    (re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-fA-F]+|\b(?=[a-f]*\d)[0-9a-f]{7,}\b"), "N"),
    (re.compile(r"\b(?:tmp|temp)[._-]?(?!late|orar)\w{6,}"), "TMP"),
    (re.compile(r"(?<![\w])\d++(?>(?:[.:,T-]\d++)*)(?: ?(?:[nµum]?s|m|h|Z|seconds?)\b)*"), "N"),
    (re.compile(r"\blocalhost(?=:N)|\[::N\]"), "N"),
    (re.compile(r"N(?::N)+"), "N"),
    (re.compile(r"^(?:[a-z_]\w*\.)+(?=[A-Z]\w*(?::|$))|(?<=^python)[\d.]+"), ""),
    (re.compile(r"\s+"), " "),
)
_STATUS = re.compile(r"(?i)\b(http|status|code|errno|returned)([ :=]{1,2}|error:? | error:? | code:? )(\d{2,3})\b")
_WORD = re.compile(r"[^\W\d]{2,}")
# An error made only of these words could come from anywhere.
_GENERIC = re.compile(
    r"errors?|exception|assertion(?:error|failederror)?|systemexit|keyboardinterrupt|err_assertion|assert|failed"
    r"|failures?|fail|fatal|panic|exit|exited|status|code|command|process|with|returned|non|zero|true|false|none|null"
    r"|nil|undefined|is|not|to|be|equals?|strictly|deep|deeply|expected|expect|received|got|want|but|was|actual|values?"
    r"|left|right|tobe|toequal|tostrictequal|object|equality|lists|tuples|differ|tests?|build|the|an|in|of|for|see"
    r"|above|did|raised?|unexpectedly|script|task|there|are|compilation|syntaxerror|invalid|syntax"
    r"|should|unexpected|subprocess"
)
# A runtime's words for a crash, which name nothing of the program: unrelated bugs share them.
_CRASH = re.compile(
    r"(?:panic|fatal error): (?:runtime error: |all goroutines are asleep|concurrent map |assignment to entry in nil)"
    r"|Segmentation fault|called `Option::unwrap\(\)`|index out of bounds|attempt to \w+ (?:with overflow|by zero)"
    r"|(?:Index|ZeroDivision|Recursion)Error: |TypeError: 'NoneType' object is not|RangeError: Maximum call stack"
    r"|(?:Array|String)?IndexOutOfBoundsException: |ArithmeticException: / by zero"
)


def normalise(error: str) -> str:
    # A status code tells failures apart where other numbers do not; the underscore shields it.
    error = _STATUS.sub(r"\1\2_\3", _PATH.sub("", error))
    for pattern, replacement in _VARYING:
        error = pattern.sub(replacement, error)
    return re.sub(r"(?<=[ :=])_(?=\d{2,3}\b)", "", error).strip()


def is_specific(error: str) -> bool:
    words = [word for word in _WORD.findall(error.lower()) if not _GENERIC.fullmatch(word)]
    is_bare_type = len(words) == 1 and words[0] == error.lower().rstrip(": n")
    return bool(words) and not is_bare_type


def is_same_error(signature: str, files: Iterable[str], text: str) -> bool:
    """Whether a text with this signature shows the error of a lesson that has it too, and is about these files."""
    return not _CRASH.match(signature) or any(PurePosixPath(path).name in text for path in files)
