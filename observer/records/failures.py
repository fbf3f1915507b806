"""Reads failure out of a command's output, and names it so that it is known when it comes again.

Each line is judged by its own first `LINE_WIDTH` characters. So output cut down to `signature_lines` and any others
has the same signatures as the whole. Nothing is redacted here.
"""

import re
from collections.abc import Iterator

from observer.records.checks import check_key
from observer.records.command_line import steps
from observer.records.shell import only_looks
from observer.records.terminal import on_screen

__all__ = ["LINE_WIDTH", "check_key", "error_lines", "looks_failed", "signature_lines", "signatures", "symptom"]

LINE_WIDTH = 200
MAX_TESTS = 3  # signatures that name a failing test
MAX_ERRORS = 3  # signatures of an error alone
MAX_SIGNATURE = 160
MAX_ERROR_LINES = 40


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_EXCEPTION = r"(?=[\w.$]*?(?:Error|Exception|Exit|Interrupt|Timeout|Failure|DoesNotExist|Warning)\b)[\w.$]++"
# In each pattern, the first group is the test's name and the second, if any, its error.
_TEST = _any(
    r"(?:FAIL|ERROR): (\w+) \([\w.]+\)",  # unittest
    r"(?:FAILED|ERROR) \S+?::(\S.*?)(?: - .*)?$",  # pytest's summary, whose error is cut to the terminal's width
    r"_{2,} (?:ERROR at \w+ of )?((?:\w+\.)?test\S*) _{2,}$",  # pytest
    r"\s*--- FAIL: (\S+)",  # go
    r"---- (\S+) stdout ----",  # cargo
    r"\s*● (?!Console|Test suite failed)(.+ › .+|[a-z].+)",  # jest
    r"\s*FAIL +\S+ > (.+)",  # vitest
    r"\s*(?:not ok \d+ -|✖(?! failing tests| \d+ problem)|\(fail\)) (.+?)(?: [(\[][\d.]+m?s[)\]])?$",  # node, bun
    r"\[ERROR\] +([\w.$()]+) .*<<< (?:FAILURE|ERROR)!",  # maven
    r"(\w[\w.]* > .+) FAILED$",  # gradle
)
# What a program says when it stops. The group, if there is one, is the part that identifies the error.
_ERROR = _any(
    rf"(?:E +|Uncaught |Caused by: |Exception in thread \"[^\"]*\" )?(?!\w*Warning)({_EXCEPTION}(?: \[\w+\])?(?:: .*)?)$",
    r"(?:E +)?((?:[a-z_]\w*\.)++(?:[A-Z]\w+|timeout|error|gaierror): .+)",
    r"E +(assert .*|Failed: .*|fixture .* not found)",
    r"(?:\S+[:(]\d+(?:[:,]\d+)?\)?(?::| -) )?((?:fatal )?error(?: TS\d+|\[\w+\]| [A-Z]+\d+)?: .+)",
    r"((?:panic|fatal|FATAL): .+)",
    r"\S+\.go:\d+:\d+: (.+)",
    r"(thread '.*' (?:\(\d+\) )?panicked at .*|assertion .*failed.*|called `\w+::unwrap\(\)` on .*)",
    r"\[ERROR\] \S+:\[\d+,\d+\] (.+)",
    r"(?:(?:\S*/)?(?:ba|z|da)?sh: |\S+\.sh: )?(?:line \d+: |\d+: )?([\w./()-]+:(?:\d+:)? (?:.*: )?"
    r"(?:command not found.*|not found|[Nn]o such file or directory.*|[Pp]ermission denied.*|unbound variable"
    r"|syntax error.*|Connection refused|Address already in use|No space left on device))$",
    r"(\S*python[\d.]*: (?:No module named|can't open file) .+|curl: \(\d+\) .+|Segmentation fault.*)",
    r"(make(?:\[\d+\])?: \*\*\* No rule .+|CONFLICT \(.+)",
)
# Lines that explain a failure, but that a healthy program may print too.
_DETAIL = _any(
    rf"\s+(?!\w*Warning)({_EXCEPTION}(?: \[\w+\])?: .+)",
    r"\s+\w+_test\.go:\d+: (.+)",
    r"\s+(expect\(.+\)\.\w.*\)|Cannot find module .+|error: .+)",
    r"\s+\d+:\d+ +error +(.+)",
    r"\S+\.pyi?:\d+:\d+: ([A-Z]+\d+:? .+)",
    r"(?:npm (?:ERR!|error) |ERROR: |\[ERROR\] )(?!code |path |command |A complete log|errno )(\w.+)",
)
_FAILED = _any(
    r"FAILED(?: \(\w|\s+\S+::)|FAIL(?:\s|$)|(?:=+ )?(?:\d+ \w+, )*[1-9]\d* (?:failed|errors?)(?:,.*)? in \d",
    r"\s*(?:Tests?|Test Suites|Test Files):? +[1-9]\d* failed|\s*[1-9]\d* (?:failing|fail|failed)$|[#ℹ] fail [1-9]",
    r"test result: FAILED|(?:\[INFO\] |\*\* )?BUILD FAIL|npm (?:ERR!|error) |\s*ELIFECYCLE|make(?:\[\d+\])?: \*\*\* ",
    r"Found [1-9]\d* errors?(?:\.$| in )|✖ \d+ problems? \([1-9]|exit status [1-9]|tests finished: .*(?:failed|exceptions)",
    r"ERROR: (?:not found|file or directory not found|usage|No matching distribution|Could not )|DO \*NOT\* COMMIT",
)
_PASSED = re.compile(
    r"\n(?:OK(?: \(.*\))?(?:\n|$)|(?:=+ )?\d+ passed|ok\s+\S+\s|test result: ok|PASS\n| *Tests:? +\d+ passed"
    r"|[#ℹ] fail 0|(?:\[INFO\] )?BUILD SUCCESS| *\d+ passing|=* ?tests finished: \d+ passed)"
)
_TRACEBACK = "Traceback (most recent call last):"
# Every pattern above needs one of these, and finding them is far cheaper than trying the patterns on each line.
_CLUES = (
    *(
        "rror",
        "RROR",
        "ERR!",
        "xception",
        "FAIL",
        "fail",
        "\nE ",
        "__ ",
        "atal",
        "FATAL",
        "anic",
        "not ",
        "NOT",
        ".go:",
    ),
    *("uch file", "denied", "Timeout", "timeout:", "xit", "Fail", "Interrupt", " stdout -", "●", "✖", "***", "expect("),
    *("No ", "can't ", "curl:", "fault", "refused", "in use", "unbound", "unwrap", "CONFLICT", "ELIFE", _TRACEBACK),
)
_LINE_START = re.compile(r"\n(?:(?:[a-z_]\w*+\.)++[A-Z]\w*+: |[\w./-]++:\d++:\d++: )")

_PATH = re.compile(r"(?<![\w.@~:/\\-])(?:[A-Za-z]:|~|file://)?(?:[\w.@+-]*+[/\\]++)++(?=[\w.@+-])")
_VARYING = (
    (re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-fA-F]+|\b(?=[a-f]*\d)[0-9a-f]{7,}\b"), "N"),
    (re.compile(r"\b(?:tmp|temp)[._-]?(?!late|orar)\w{6,}"), "TMP"),
    (re.compile(r"(?<![\w])\d++(?:[.:,T-]\d++)*+(?: ?(?:[nµum]?s|m|h|Z|seconds?)\b)*"), "N"),
    (re.compile(r"\blocalhost(?=:N)|\[::N\]"), "N"),
    (re.compile(r"N(?::N)+"), "N"),
    (re.compile(r"^(?:[a-z_]\w*\.)+(?=[A-Z]\w*(?::|$))|(?<=^python)[\d.]+"), ""),
    (re.compile(r"\s+"), " "),
)
_STATUS = re.compile(r"(?i)\b(http|status|code|errno)([ :=]{1,2}|error:? | error:? | code:? )(\d{2,3})\b")
_WORD = re.compile(r"[^\W\d]{2,}")
# An error made only of these words could come from anywhere.
_GENERIC = frozenset(
    re.findall(
        r"\w+",
        """error errors exception assertionerror assertionfailederror systemexit keyboardinterrupt err_assertion assert
        assertion failed failure failures fail fatal panic exit exited status code command process with returned non zero
        true false none null nil undefined is not to be equal equals strictly deep deeply expected expect received got want
        but was actual values value left right tobe toequal tostrictequal object equality lists tuples differ test tests
        build aborting due previous the an in of for see above did raise raised unexpectedly script thread main panicked at
        there are compilation""",
    )
)
_SUMMARY = re.compile(r"error: (?:could not compile|test failed|aborting|script |recipe )|Failed to execute goal")


def looks_failed(command: str, output: str) -> bool:
    """Whether the output shows a failure, for when the exit code is missing or is that of `| tail`."""
    if only_looks(command):
        first = output.lstrip()[:LINE_WIDTH].partition("\n")[0]
        speakers = ("fatal: ", *(f"{step.program}: " for step in steps(command)))
        return first.startswith(speakers) and output.strip().count("\n") < 2 and "matches" not in first
    text = "\n" + on_screen(output)
    last_error = -1
    for at, line in _candidates(text):
        if _FAILED.match(line):
            return True
        if line == _TRACEBACK or _ERROR.match(line):
            last_error = at
    # Tests that pass may log errors on their way.
    return last_error >= 0 and not _PASSED.search(text, last_error)


def error_lines(output: str) -> list[str]:
    """The distinct lines that name a failing test, an error or a failed run, in order."""
    found: dict[str, None] = {}
    for _, line in _candidates("\n" + on_screen(output)):
        if _TEST.match(line) or _error(line) or _FAILED.match(line):
            found[line] = None
            if len(found) == MAX_ERROR_LINES:
                break
    return list(found)


def symptom(output: str) -> str:
    """The one line that says best what went wrong, as it was printed; "" if none does."""
    lines = error_lines(output)
    errors = [error for error in map(_error, lines) if error]
    specific = (error for error in errors if _is_specific(_normalise(error)))
    return next(specific, None) or next(iter(errors or lines), "").strip()


def signatures(output: str) -> tuple[str, ...]:
    """Names for the failure, most specific first: "test: error", then errors that say enough by themselves."""
    return _sign(output)[0]


def signature_lines(output: str) -> list[str]:
    """The lines that `signatures` rests on."""
    return _sign(output)[1]


def _sign(output: str) -> tuple[tuple[str, ...], list[str]]:
    tests: dict[str, str] = {}  # the first error of each
    errors: list[str] = []
    lines: list[str] = []
    waiting = ""
    for _, line in _candidates("\n" + on_screen(output)):
        if test := _TEST.match(line):
            name = _test_name(_group(test))
            waiting = name if not tests.get(name) and (name in tests or len(tests) < MAX_TESTS) else ""
            if waiting:
                tests[name] = ""
                lines.append(line)
        elif (waiting or len(errors) < MAX_ERRORS) and (error := _normalise(_error(line))):
            is_new = len(errors) < MAX_ERRORS and error not in errors and _is_specific(error)
            if is_new:
                errors.append(error)
            if waiting and not _SUMMARY.match(error):
                tests[waiting], waiting = error, ""
                lines.append(line)
            elif is_new:
                lines.append(line)
    named = (f"{name}: {error or 'failed'}" for name, error in tests.items())
    return tuple(dict.fromkeys(text[:MAX_SIGNATURE] for text in (*named, *errors))), lines


def _candidates(text: str) -> Iterator[tuple[int, str]]:
    """The lines worth judging, with their offsets. `text` begins with a newline."""
    starts = {match.start() + 1 for match in _LINE_START.finditer(text)}
    for clue in _CLUES:
        at = text.find(clue)
        while at >= 0:
            starts.add(text.rfind("\n", 0, at + 1) + 1)
            end = text.find("\n", at + 1)
            at = text.find(clue, end) if end >= 0 else -1
    for start in sorted(starts):
        yield start, text[start : start + LINE_WIDTH].partition("\n")[0].rstrip()


def _group(match: re.Match[str]) -> str:
    return match[match.lastindex or 0]


def _error(line: str) -> str:
    match = _ERROR.match(line) or _DETAIL.match(line)
    return _group(match) if match else ""


def _test_name(name: str) -> str:
    """Without its class, module and parameters, which each runner prints in its own way."""
    if " " in name.partition("[")[0]:
        return re.split(" [›>] ", name)[-1].strip()
    return re.split(r"::|\.", re.split(r"[\[(/]", name)[0])[-1] or name


def _normalise(error: str) -> str:
    # A status code tells failures apart where other numbers do not; the underscore shields it.
    error = _STATUS.sub(r"\1\2_\3", _PATH.sub("", error))
    for pattern, replacement in _VARYING:
        error = pattern.sub(replacement, error)
    return re.sub(r"(?<=[ :=])_(?=\d{2,3}\b)", "", error).strip()


def _is_specific(error: str) -> bool:
    words = [word for word in _WORD.findall(error.lower()) if word not in _GENERIC]
    is_bare_type = len(words) == 1 and words[0] == error.lower().rstrip(": n")
    return bool(words) and not is_bare_type and not _SUMMARY.match(error)
