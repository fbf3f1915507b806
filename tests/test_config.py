import dataclasses
import json
import tomllib

import pytest

from observer.records.problems import ObserverError
from observer.store.config import Config, load_config, save_settings
from tests.support import CHECKOUT
from tests.support.installed import observer_json

EXAMPLE = (CHECKOUT / "config.example.toml").read_text(encoding="utf-8")


@pytest.fixture
def written(home):
    home.create()

    def write(data):
        home.config.write_bytes(data if isinstance(data, bytes) else data.encode())
        return load_config(home)

    return write


def test_the_example_shows_every_setting_with_its_default(written):
    assert written(EXAMPLE) == Config()
    shown = {name: set(table) for name, table in tomllib.loads(EXAMPLE).items()}
    assert shown == {name: set(table) for name, table in dataclasses.asdict(Config()).items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_settings_are_read_as_people_save_them(written, encoding):
    text = '\r\n[capture]\r\n\r\nexclude = ["/work/Zoë s app"]\r\n'
    assert written(text.encode(encoding)).capture.exclude == ("/work/Zoë s app",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[modle]\n", "line 1.*Did you mean .model"),
        ("[model]\n\ndaily_budget = 1\n", "line 3.*Did you mean 'daily_budget_usd'"),
        ("provider = 'none'\n", r"belongs under \[model\]"),
        ("[recall]\nguard = 'no'\n", "line 2.*true or false"),
        ("[model]\ndaily_budget_usd = -1\n", "from 0"),
        ("[model]\ndaily_budget_usd = nan\n", "from 0"),
        ("[capture]\nexclude = '~/x'\n", "list"),
        ("[model\n", "line 1"),
        ("[model]\nname = 'a'\n[search]\nname = 'b'\n", r"line 4.*Move it under \[model\]"),
        ("[capture]\nexclude = [\n'guard',\n]\n[ recall ]  # mine\n'guard' = 1\n", "line 6.*true or false"),
        ("\nrecall.prompts = true\nrecall.guard = 'no'\n", "line 3.*true or false"),
        ("\nrecall = { guard = 'no' }\n", "line 2.*true or false"),
        ("[model]\napi_key = 'dummy'\n", "line 2.*Keys never go in this file"),
        ("# Zo\xeb\n".encode("latin-1"), "line 1: not valid UTF-8"),
    ],
)
def test_a_wrong_setting_names_file_line_and_cause(written, text, message):
    with pytest.raises(ObserverError, match=f"config.toml.*{message}"):
        written(text)


def test_status_names_a_listed_folder_that_is_no_full_path(written):
    clear = ["/work/a", "~/b", "*/secret", "D:\\c", "unplaced:abc"]
    written(f"[capture]\nexclude = {json.dumps(['work/shop', *clear])}\nlocal_only = ['$HOME/d']\n")
    said = [problem["message"] for problem in observer_json("status")["problems"]]
    assert [message.partition(", which")[0] for message in said] == [
        "capture.exclude lists 'work/shop'",
        "capture.local_only lists '$HOME/d'",
    ]


def test_saving_keeps_the_users_comments(written, home):
    written("# mine\n[model]\nprovider = 'none'  # for now\n")
    assert save_settings(home, "model", {"daily_calls": 5}).model.daily_calls == 5
    assert "# mine" in home.config.read_text() and "# for now" in home.config.read_text()
