"""Reads failure out of a command's output, and names it so that it is known when it comes again.

Each line is judged by its own first `LINE_WIDTH` characters. So output cut down to `signature_lines` and any others
has the same signatures as the whole. Nothing is redacted here.
"""

import re

from observer.records.caching import recent
from observer.records.command_line import steps
from observer.records.error_text import is_specific, normalise
from observer.records.events import QUOTED
from observer.records.shell import only_looks
from observer.records.terminal import on_screen

LINE_WIDTH = 200
MAX_TESTS = 3  # signatures that name a failing test
MAX_ERRORS = 3  # signatures of an error alone
MAX_SIGNATURE = 160
MAX_ERROR_LINES = 40


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_EXCEPTION = r"(?=[\w.$]*?(?:Error|Exception|Exit|Interrupt|Timeout|Failure|DoesNotExist)\b)[\w.$]++"
# In each pattern the group is the test's name.
_TEST = _any(
    r"(?:FAIL|ERROR): (\w+) \([\w.]+\)",  # unittest
    r"(?:FAILED|ERROR) \S+?::(\S.*?)(?: - .*)?$",  # pytest's summary
    r"\S+?::(\S+) FAILED\b",
    r"_{2,} (?:ERROR at \w+ of )?((?:\w+\.)?test\S*) _{2,}$",  # pytest
    r"\s*--- FAIL: (\S+)",  # go
    r"---- (\S+) stdout ----",  # cargo
    r"\s*● (?!Console|Test suite failed|\w+ (?:Warning|Error))(.+)",  # jest
    r"\s*FAIL +\S+ > (.+)",  # vitest
    r"\s*(?:not ok \d+ -|✖(?! failing tests| \d+ problem)|\(fail\)) (.+?)(?: [(\[][\d.]+m?s[)\]])?$",  # node, bun
    r"\[ERROR\] +([\w.$()]+) .*<<< (?:FAILURE|ERROR)!",  # maven
    r"(\w[\w.]* > .+) FAILED$",  # gradle
)
# What a program says when it stops. The group, if there is one, is the part that identifies the error.
_ERROR = _any(
    rf"(?:E +|Uncaught |Caused by: |Exception in thread \"[^\"]*\" )?"
    rf"({_EXCEPTION}(?: \[\w+\])?(?:: .*)?)$",
    r"(?:E +)?((?>(?:[a-z_]\w*\.)+)(?!\w*Warning)(?:[A-Z]\w+|timeout|error|gaierror): .+)",
    r"E +(assert .*|Failed: .*|fixture .* not found)",
    r"(?:\S+[:(]\d+(?:[:,]\d+)?\)?(?::| -) )?(?!error: (?:could not compile|test failed|aborting|script |recipe ))"
    r"((?:fatal )?error(?: TS\d+|\[\w+\]| [A-Z]+\d+)?: .+)",
    r"((?:panic|fatal|FATAL): .+)",
    r"\S+\.go:\d+:\d+: (.+)",
    r"thread '.*' (?:\(\d+\) )?panicked at (?:\S+:\d+: (.+)|'(.+)', \S+$)",
    r"[\w.-]+: (error: .+)",
    r"(assertion .*failed.*|called `\w+::unwrap\(\)` on .*)",
    r"\[ERROR\] \S+:\[\d+,\d+\] (.+)",
    r"(?:(?:\S*/)?(?:ba|z|da)?sh|\(eval\)):(?:\d+:)? ?(?:line \d+: |\d+: )?command not found: (?P<missing>\S+)",
    r"(?:\S+: line \d+: |(?:\S*/)?(?:ba|z|da)?sh: (?:\d+: )?|\(eval\):)?"
    r"(?![\w./-]+\.\w+:\d)([\w./-]+:(?:\d+:)? (?:.*: )?"
    r"(?:command not found.*|not found|[Nn]o such file or directory.*|[Pp]ermission denied.*|unbound variable"
    r"|syntax error.*|[Oo]peration not permitted|Connection refused|Address already in use|No space left on device))$",
    r"(\S*python[\d.]*: (?:No module named|can't open file) .+|curl: \(\d+\) .+|Segmentation fault.*)",
    r"(make(?:\[\d+\])?: \*\*\* No rule .+|CONFLICT \(.+)",
)
# Lines that explain a failure, but that a healthy program may print too.
_DETAIL = _any(
    rf"\s+({_EXCEPTION}(?: \[\w+\])?: .+)",
    r"\s+\w+_test\.go:\d+: (.+)",
    r"\s+(expect\(.+\)\.\w.*\)|Cannot find module .+|error: .+)",
    r"\s+\d+:\d+ +error +(.+)",
    r"\S+\.pyi?:\d+:\d+: ([A-Z]+\d+:? .+)",
    r"(?:npm (?:ERR!|error) |(?:\w+ )?ERROR:? (?!task failed|Run with|\S+::)|\[ERROR\] )"
    r"(?!code |path |command |A complete log|errno |Failed to exec|Tests run"
    r"|Lifecycle|workspace |location |To see the|Re-run |For more |\w+ \([\w.]+\))(\w.+)",
    r"(?:.*: )?((?:open|mkdir|listen|dial|lookup|remove) .*: (?:operation not permitted|permission denied"
    r"|read-only file system|no such host|address already in use|connection refused))$",
    r"(compile: version .+ does not match .+)",
    r"level=error msg=\"(.+)",
    r"(\S+:\d+:\d+ (?:lint|assist)/\S+)",
)
_FAILED = _any(
    r"FAILED(?: \(\w|\s+\S+::)|FAIL(?:\s|$)|(?:=+ )?(?:\d+ \w+, )*[1-9]\d* (?:failed|errors?)(?:,.*)? in \d",
    r"\s*(?:Tests?|Test Suites|Test Files):? +[1-9]\d* failed|\s*[1-9]\d* (?:failing|fail|failed)$|[#ℹ] fail [1-9]",
    r"test result: FAILED|(?:\[INFO\] |\*\* )?BUILD FAIL|npm (?:ERR!|error) |\s*ELIFECYCLE|make(?:\[\d+\])?: \*\*\* ",
    r"Found [1-9]\d* errors?(?:\.$| in )|✖ \d+ problems? \([1-9]|exit status [1-9]",
    r"=* ?tests finished: .*(?:failed|exceptions)|=+ (?:FAILURES|ERRORS) =|\S+::\S+ FAILED\b|ERROR task failed",
    r"\s*--- FAIL: |not ok \d+ (?!.*# TODO)|thread '.*panicked at |error: (?:could not compile|test failed)",
    r"ERROR: (?:not found|file or directory not found|usage|No matching distribution|Could not )|DO \*NOT\* COMMIT",
)
_PASSED = re.compile(
    r"\n(?:OK(?: \(.*\))?(?:\n|$)|(?:=+ )?\d+ passed|ok\s+\S+\s|test result: ok|PASS\n| *Tests:? +\d+ passed"
    r"|[#ℹ] fail 0|(?:\[INFO\] )?BUILD SUCCESS| *\d+ passing|=* ?tests finished: \d+ passed"
    r"| +(?:[0-9a-f]+\.\.[0-9a-f]+|\* \[new branch\]) +\S+ -> )"
)
_STRING = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*\"""")
_HIDES_EXIT_CODE = re.compile(r"[|;\n`]|\$\(|(?<![&>])&(?![&>])|\bsh -|\bbash -")
_LAST_WORDS = re.compile(rf"{_EXCEPTION}: ")
_GO_RUN = "=== RUN"
_TRACEBACK = "Traceback (most recent call last):"
# Every pattern above needs one of these, and finding them is far cheaper than trying the patterns on each line.
_CLUES = (
    *("rror", "RROR", "ERR!", "xception", "FAIL", "fail", "Fail", "\nE ", "__ ", "atal", "FATAL", "anic", "not "),
    *("NOT", ".go:", "uch file", "denied", "Timeout", "timeout:", "xit", "Interrupt", " stdout -", "●", "✖", "***"),
    *("expect(", "No ", "can't ", "curl:", "n fault", "refused", "in use", "unbound", "unwrap", "CONFLICT", "ELIFE"),
    *("read-only", "such host", _TRACEBACK, _GO_RUN),
)
_LINE_START = re.compile(r"\n(?:(?>(?:[a-z_]\w*+\.)+)[A-Z]\w*+: |[\w./-]++:\d++:\d++[: ])")
_PYTEST_SUMMARY = re.compile(r"(?:FAILED|ERROR) \S+::.*? - (.+)(?<!\.\.\.)$")  # unless cut to the terminal's width
# What task runners, turbo and compose put before each line, and what marks a line that the user pasted.
_LABEL = re.compile(
    rf"\n(?:{QUOTED})?(?:\[[a-z][\w:.-]*+\] |[\w@/-]++:(?:test|build|lint|typecheck)[\w-]*+: |[\w.]++-\d++ ++\| )"
    rf"|\n{QUOTED}"
)
# A broken .pth file makes Python print a traceback at every start, and then carry on.
_STARTUP_NOISE = re.compile(
    r"Error processing line \d+ of .{1,300}:\n(?>(?:(?:  .*+)?\n){1,40})Remainder of file ignored\n?"
)
# Rust and javac put the telling part of these errors on a later line.
_RUST_PANIC = re.compile(r"( panicked at \S{1,300}:\d+:)\n(?=\S)")
_JAVA_SYMBOL = re.compile(r"(cannot find symbol)\n(?:.{0,300}\n){0,2}?(?:\[ERROR\])? {1,9}symbol: +")


@recent(2)  # each output is asked about several times in a row
def readable(output: str) -> str:
    """The output with each error on one line, and no terminal codes, runners' labels or start-up complaints."""
    text = _LABEL.sub("\n", "\n" + on_screen(output))[1:]
    text = _STARTUP_NOISE.sub("", text)
    text = _RUST_PANIC.sub(r"\1 ", text)
    return _JAVA_SYMBOL.sub(r"\1: ", text)


def looks_failed(command: str, output: str, *, exited_ok: bool = False) -> bool:
    """Whether the output shows a failure, for when the exit code is missing or is that of `| tail`.

    A 0 that is the command's own is overruled only by a runner's report, or by output that ends in an exception.
    """
    if only_looks(command):
        first = output.lstrip()[:LINE_WIDTH].partition("\n")[0]
        speakers = ("fatal: ", *(f"{step.program}: " for step in steps(command)))
        return first.startswith(speakers) and output.strip().count("\n") < 2 and "matches" not in first
    text = readable(output)
    last_error = -1
    for at, line in _candidates(text):
        if _FAILED.match(line):
            return True
        if line == _TRACEBACK or _ERROR.match(line):
            last_error = at
    if exited_ok and not _HIDES_EXIT_CODE.search(_STRING.sub("", command.strip())):
        return bool(_LAST_WORDS.match(text.rstrip().rpartition("\n")[2][:LINE_WIDTH]))
    # Tests that pass may log errors on their way.
    return last_error >= 0 and not _PASSED.search("\n" + text, last_error)


def error_lines(output: str) -> list[str]:
    """The distinct lines that name a failing test, an error or a failed run, in order."""
    found: dict[str, None] = {}
    for _, line in _candidates(readable(output)):
        if _error(line) or _TEST.match(line) or _FAILED.match(line):
            found[line] = None
            if len(found) == MAX_ERROR_LINES:
                break
    return list(found)


def symptom(output: str) -> str:
    """The one line that says best what went wrong, as it was printed; "" if none does."""
    lines = error_lines(output)
    errors = [error for error in map(_error, lines) if error]
    specific = (error for error in errors if is_specific(normalise(error)))
    return next(specific, None) or next(iter(errors or lines), "").strip()


def signatures(output: str) -> tuple[str, ...]:
    """Names for the failure, most specific first: "test: error", then errors that say enough by themselves."""
    tests, errors, _ = _sign(output)
    return tuple(dict.fromkeys(tests + errors))


def failing_tests(output: str) -> tuple[str, ...]:
    """The signatures that name a test."""
    return _sign(output)[0]


def signature_lines(output: str) -> list[str]:
    """The lines that `signatures` rests on."""
    return _sign(output)[2]


def _sign(output: str) -> tuple[tuple[str, ...], tuple[str, ...], list[str]]:
    tests: dict[str, str] = {}  # the first error of each
    errors: list[str] = []
    used: dict[int, str] = {}
    waiting, waiting_at, waiting_line = "", -1, ""  # the test whose error comes next
    divider = -1  # a line that is there only to keep a later error from being taken for an earlier test's
    for at, line in _candidates(readable(output)):
        if (test := _TEST.match(line)) or line.startswith(_GO_RUN):
            if waiting and waiting_at in used:
                if waiting_at == divider:  # this line does as well
                    del used[divider]
                used[at], divider = line, at
            name = _test_name(_group(test)) if test else ""
            if name and name not in tests and len(tests) < MAX_TESTS:
                tests[name], used[at], divider = "", line, -1
            waiting, waiting_at, waiting_line = name if tests.get(name) == "" else "", at, line
        if (waiting or len(errors) < MAX_ERRORS) and (error := normalise(_error(line))):
            if waiting:
                tests[waiting], waiting = error, ""
                used |= {waiting_at: waiting_line, at: line}
            if len(errors) < MAX_ERRORS and error not in errors and is_specific(error):
                errors.append(error)
                used[at] = line
    named = tuple(f"{name}: {error or 'failed'}"[:MAX_SIGNATURE] for name, error in tests.items())
    return named, tuple(error[:MAX_SIGNATURE] for error in errors), [used[at] for at in sorted(used)]


@recent(2)
def _candidates(output: str) -> tuple[tuple[int, str], ...]:
    """The lines worth judging, with their offsets after a leading newline."""
    text = "\n" + output
    starts = {match.start() + 1 for match in _LINE_START.finditer(text)}
    for clue in _CLUES:
        at = text.find(clue)
        while at >= 0:
            starts.add(text.rfind("\n", 0, at + 1) + 1)
            end = text.find("\n", at + 1)
            at = text.find(clue, end) if end >= 0 else -1
    return tuple((start, text[start : start + LINE_WIDTH].partition("\n")[0].rstrip()) for start in sorted(starts))


def _group(match: re.Match[str]) -> str:
    return match[match.lastindex or 0]


def _error(line: str) -> str:
    match = _ERROR.match(line) or _DETAIL.match(line) or _PYTEST_SUMMARY.match(line)
    if match and match.lastgroup == "missing":
        return f"{_group(match)}: command not found"  # as bash says it
    return _group(match) if match else ""


def _test_name(name: str) -> str:
    """Without its class, module and parameters, which each runner prints in its own way."""
    if " " in name.partition("[")[0]:
        return re.split(" [›>] ", name)[-1].strip()
    return re.split(r"::|\.", re.split(r"[\[(/]", name)[0])[-1] or name
