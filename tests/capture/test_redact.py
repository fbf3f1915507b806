import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from observer.capture.redact import redact, redact_draft
from observer.records.events import Edit
from observer.records.observations import Attempt, Citation, Observation, ObservationType, Source
from tests.support.secrets import SECRETS, made_up_secrets

SETTINGS = ["{}", "Use this:\n{}\nand go on.", "İ 用户 🙂\n+{}\n", "app.log:12: {}\r\n", "\x1b[32m{}\n\x1b[0m"]


@pytest.mark.parametrize("index", range(len(SECRETS)), ids=[secret.kind for secret in SECRETS])
def test_a_secret_is_removed_wherever_it_stands(index):
    for seed, setting in enumerate(SETTINGS):
        secret = made_up_secrets(seed)[index]
        result = redact(setting.format(secret.text))
        assert secret.value[:8] not in result
        assert secret.value[-8:] not in result
        assert redact(result) == result


@pytest.mark.parametrize(
    "text",
    [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
        'integrity "sha512-z4PhNX7vuL3xVChQ1m2AB9Yg5AULVxXcg/SpIdNs6c5H0NE8XYXysP+DGNKHfuwvY7kxvUdBeoGlODJ6+SfaPg=="',
        '{"key": "53b2207c-a265-4613-ab5a-9dafa802bea2"}',
        "/home/dev/work/task-runner-2024-integration/src/secret_store.py:12:5",
        "password = get_password()",
        "def login(user: str, password: str, token: str | None = None):",
        "    password: str\n    api_key: SecretStr\n",
        "connect(password=password, api_key=self.api_key, secret=config['secret'])",
        'api_key = os.environ["API_KEY"]',
        'api_key_env = "ANTHROPIC_API_KEY"',
        "const accessToken = await fetchToken();",
        "{ apiKey: process.env.KEY, password: form.password }",
        'if password == "" or token != expected:',
        'token = "identifier"; key = "name"; max_tokens = 409600',
        "PGPASSWORD=$DB_PASSWORD psql",
        "GH_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
        'curl -H "Authorization: Bearer $TOKEN" http://localhost:8000/users/@me',
        "postgres://app:${PASSWORD}@db/shop git@example.com:dev/shop.git ssh://git@example.com:22/shop",
        "docker run -u 1000:1000 -p 8080:80 mysql",
        'fields = ["password", "password2", "email"]',
        "token for commit 9fceb02d0ae598e95dc970b74767f19372d61af8 in TestRefreshTokenAfter401Response",
        'API_KEY=os.getenv("API_KEY")',
        "PWD=/home/dev/Work2024/a1b2c3d4",
        "--- PASS: TestParse2DigitYear4Times (0.00s)",
        "The password is wrong, so the bearer token is refused. Pass --password to set it.",
        "sorted(rows, key=lambda row: row.id); primary_key=True",
        'if line == "-----BEGIN PRIVATE KEY-----":\n    start()',
        "private void run() {} // <privateer>",
    ],
)
def test_ordinary_text_survives(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a <private>b</private> c", "a [private] c"),
        ("a <PRIVATE why='x'>b\n</Private> c", "a [private] c"),
        ("a <private>b <private>c</private> d</private> e", "a [private] e"),
        ("a <private>b\nc", "a [private]"),
        ("a </private> b", "a </private> b"),
        ("PGPASSWORD=made-up psql -h db", "PGPASSWORD=[redacted] psql -h db"),
        ("redis://app:p@ss@cache/0", "redis://app:[redacted]@cache/0"),
        ("PASSWORD=my.made(up\npassword = swordfish", "PASSWORD=[redacted]\npassword = [redacted]"),
        ("password: monkey", "password: [redacted]"),
        ("password = '(made up 1'", "password = '[redacted]'"),
        ("app.yml:3:  password: swordfish  # old", "app.yml:3:  password: [redacted]  # old"),
        ("API_KEY=" + "a1" * 5000 + " run", "API_KEY=[redacted] run"),
        ("eyJ" + "a1" * 9 + ".eyJ" + "b2" * 5000 + ".c3c3 ok", "[redacted] ok"),
    ],
    ids=lambda text: text[:30],
)
def test_only_the_secret_goes(text, expected):
    assert redact(text) == expected


def test_a_colour_code_cannot_hide_a_token():
    secret = SECRETS[3]
    assert redact(f"{secret.text[:9]}\x1b[1;31m{secret.text[9:]}") == "[redacted]"


def test_every_text_of_an_observation_is_redacted():
    secret = SECRETS[0]
    text = secret.text
    observation = Observation(
        uid="u",
        source=Source.USER,
        recorded_at=1.0,
        project_id=None,
        type=ObservationType.BUGFIX,
        title=text,
        why=text,
        facts=(text,),
        tried=(Attempt(text, text),),
        symptom=text,
        cues=(text,),
        signatures=(text,),
        citations=(Citation("a.py", lines=text),),
        undone=(Edit("a.py", text, text, context=text),),
    )
    result = redact_draft(observation)
    assert secret.value not in repr(result)
    assert (result.uid, result.undone[0].path) == ("u", "a.py")


PIECES = ["password", "API_KEY", "token", "--", "=", ": ", " ", "\n", '"', "'", "\\", "://", "@", "a1B2c3D4e5", "&"]
PIECES += ["<private>", "</private>", "[redacted]", "\x1b[", "\ud83d", "Bearer ", *(s.text for s in SECRETS[::6])]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join))
def test_any_text_is_redacted_once_and_for_all(text):
    result = redact(text)
    assert redact(result) == result
    assert b"\0" not in result.encode()
