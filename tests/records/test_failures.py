import subprocess
import sys

import pytest

from observer.records.checks import check_key
from observer.records.failures import error_lines, looks_failed, signatures, symptom

TRACEBACK = 'Traceback (most recent call last):\n  File "/a/b.py", line 3, in f\n    raise KeyError(name)\n'
FAILURES = {
    "python": (TRACEBACK + "ModuleNotFoundError: No module named 'a'", "ModuleNotFoundError: No module named 'a'"),
    "custom": (TRACEBACK + "shop.errors.OutOfStock: 3 left of /a/b/c", "OutOfStock: N left of c"),
    "pytest-tail": ("FAILED t/a.py::T::test_x[1] - KeyError: 'id'\n1 failed in 0.1s", "test_x: KeyError: 'id'"),
    "node": ("Error: connect ECONNREFUSED 127.0.0.1:5432\n    at f (a.js:1:2)", "Error: connect ECONNREFUSED N"),
    "jest": (
        "FAIL src/a.test.js\n  ● cart › adds tax\n\n    TypeError: rate is not a function\n",
        "adds tax: TypeError: rate is not a function",
    ),
    "vitest": (
        " FAIL  a.test.ts > cart > adds tax\nAssertionError: expected 1 to be 2\n Tests  1 failed (1)",
        "adds tax: AssertionError: expected N to be N",
    ),
    "tsc": ("src/a.ts(3,5): error TS2304: Cannot find name 'rate'.", "error TS2304: Cannot find name 'rate'."),
    "go-test": ("--- FAIL: TestTax (0.01s)\n    a_test.go:9: no rate after 1.5s\nFAIL", "TestTax: no rate after N"),
    "go-build": ("# shop\n./a.go:3:2: undefined: rate", "undefined: rate"),
    "go-panic": ("panic: send on closed channel 0xc000123\nexit status 2", "panic: send on closed channel N"),
    "labelled": ("[lint:go] a.go:3:2: undefined: rate\n[lint:go] ERROR task failed", "undefined: rate"),
    "rustc": (
        "error[E0382]: use of moved value: `cart`\nerror: could not compile `shop`",
        "error[E0382]: use of moved value: `cart`",
    ),
    "cargo-test": (
        "---- tests::tax stdout ----\nthread 'tests::tax' panicked at src/a.rs:3:5:\nassertion failed: cart.is_empty()",
        "tax: assertion failed: cart.is_empty()",
    ),
    "java": (
        'Exception in thread "main" java.lang.IllegalStateException: pool closed\n\tat a.B.c(B.java:3)',
        "IllegalStateException: pool closed",
    ),
    "maven": (
        "[ERROR] /a/B.java:[3,5] cannot find symbol\n[ERROR]   symbol:   class Rate\n[INFO] BUILD FAILURE",
        "cannot find symbol: class Rate",
    ),
    "rust-panic": ("thread 'main' panicked at src/a.rs:3:5:\nno rate for 12\nnote: run with", "no rate for N"),
    "rust-panic-old": ("thread 'main' panicked at 'no rate for 7', src/a.rs:3:5", "no rate for N"),
    "argparse": ("run.py: error: unrecognized arguments: --fast", "error: unrecognized arguments: --fast"),
    "bash": ("/bin/bash: line 1: jq: command not found", "jq: command not found"),
    "zsh": ("(eval):1: command not found: jq", "jq: command not found"),
    "colour": ("\x1b[31mValueError\x1b[0m: bad /tmp/tmpab12cd34\r\n", "ValueError: bad TMP"),
}


@pytest.mark.parametrize(("output", "signature"), FAILURES.values(), ids=FAILURES)
def test_a_failure_is_seen_and_named(output, signature):
    assert looks_failed("./check 2>&1 | tail", output)
    assert signatures(output)[0] == signature
    assert error_lines(output)


def test_real_runners_in_different_folders_agree(tmp_path):
    found = set()
    for number, runner in enumerate([["unittest", "-v"], ["pytest", "-q"], ["pytest", "-v", "--tb=short"]]):
        folder = tmp_path / f"checkout{number}"
        folder.mkdir()
        test = "class T(unittest.TestCase):\n    def test_load(self):\n        open(__file__ + '.json')\n"
        (folder / "test_a.py").write_text("import unittest\n" + "\n" * number + test)
        run = subprocess.run([sys.executable, "-m", *runner], cwd=folder, capture_output=True, text=True)
        found.add(signatures(run.stdout + run.stderr))
    error = "FileNotFoundError: [Errno N] No such file or directory: 'test_a.py.json'"
    assert found == {(f"test_load: {error}", error)}


@pytest.mark.parametrize(
    "output",
    [
        "exit status 1",
        "AssertionError",
        "FAILED (errors=1)",
        "AssertionError: 1 != 2",
        "Error: exit code 1",
        "KeyError: 3",
    ],
)
def test_a_generic_error_has_no_signature(output):
    assert signatures(output) == ()


@pytest.mark.parametrize(
    "form",
    [
        "ImportError: No module named 'v{}'",
        "HTTPError: HTTP Error {}: refused",
        "curl: (22) The requested URL returned error: {}",
        "fatal: unable to access 'https://example.com/shop/': The requested URL returned error: {}",
    ],
)
def test_different_errors_differ(form):
    assert signatures(form.format(401)) != signatures(form.format(503))


def test_the_symptom_is_the_telling_line_as_printed():
    assert symptom("FAIL: test_a (a.B)\nAssertionError\nOSError: 3 files in /a/b") == "OSError: 3 files in /a/b"
    assert symptom("all is well") == ""


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat build.log", TRACEBACK + "KeyError: 'a'"),
        ("git diff", "+raise ValueError('a')\n FAILED (errors=1)"),
        ("rg Error | head", "ValueError: in the docs"),
        ("docker compose logs web", "Error: connection reset"),
        ("python -m unittest", TRACEBACK + "KeyError: 'a'\nRan 3 tests in 0.1s\n\nOK\n"),
        ("pytest -v", "a.py::test_error_is_raised PASSED\n=== 3 passed, 1 xfailed in 0.1s ==="),
        ("cargo test", "test result: ok. 3 passed; 0 failed"),
        ("python show.py", "except ValueError:\n    raise KeyError('a')\nDeprecationWarning: old\nerrors: 0"),
        ("python a.py", "Error processing line 1 of /a.pth:\n\n  TypeError: a\n\nRemainder of file ignored\ndone"),
    ],
)
def test_a_mention_of_an_error_is_no_failure(command, output):
    assert not looks_failed(command, output)


@pytest.mark.parametrize(
    "commands",
    [
        [
            "pytest tests",
            "cd /a && python3 -m pytest -xvs tests/ 2>&1 | tail -20",
            "CI=1 uv run pytest --tb short tests",
        ],
        ["npm test", "timeout 60 npm run test --silent; echo $?"],
        ["go test ./...", "go test -v -count=1 ./... | grep FAIL"],
        ["python tests/run.py orm", "cd tests && ./run.py orm -v 2"],
    ],
)
def test_reruns_have_one_key(commands):
    assert len({check_key(command) for command in commands} - {""}) == 1
    assert all(map(check_key, commands))


def test_a_narrower_selection_is_another_check():
    assert len({check_key(f"pytest {rest}") for rest in ("", "-k tax", "-k rate", "a.py", "a.py::test_x")}) == 5


@pytest.mark.parametrize(
    "command", ["ls", "grep pytest a", "pip install pytest", "python -c 'a'", "npm i", "go version"]
)
def test_other_commands_are_no_checks(command):
    assert check_key(command) == ""
