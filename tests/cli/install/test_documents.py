import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from observer.agents.settings.json_document import JsonDocument
from observer.agents.settings.toml_document import TomlDocument

VALUES = st.recursive(
    st.booleans() | st.integers() | st.text(max_size=8) | st.sampled_from(["// no", "/* no */", "}", '",']),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abé/", max_size=3), inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(st.text("abé/", max_size=3), VALUES, max_size=4)
SERVER = {"command": '/Users/Zoë "Z"/observer-mcp', "args": ["codex"], "tools": {"search": {"mode": "approve"}}}


@given(OBJECTS, st.lists(VALUES, max_size=3), VALUES, st.sampled_from([None, 2, 4, "\t"]))
def test_json_gains_exactly_the_addition_and_loses_exactly_that(settings, items, value, indent):
    settings = {"list": items, **settings}
    text = json.dumps(settings, indent=indent)
    document = JsonDocument(text)
    document.put(("new", "inner"), value)
    document.append(("list",), value)
    assert json.loads(document.text) == {**settings, "list": [*items, value], "new": {"inner": value}}
    document.remove(("list", len(items)))
    document.remove(("new",))
    assert document.text == text


@pytest.mark.parametrize(
    "text",
    [
        '// top\n{\n  "a": 1 // why\n}\n',
        '{\n  "a": "http://x", /* "b": 2, */\n}\n',
        '{\n  "a": [1, 2,],\n  // "b": 2\n}\n// end',
        "{\n  // nothing yet\n}\n",
        '{"a": 1 /* one */ }',
    ],
)
def test_json_comments_and_trailing_commas_survive(text):
    document = JsonDocument(text)
    before = document.get(())
    document.put(("new",), {"x": [1]})
    assert JsonDocument(document.text).get(()) == {**before, "new": {"x": [1]}}
    document.remove(("new",))
    assert document.text == text


@pytest.mark.parametrize("key", "abc")
def test_json_members_are_removed_from_any_place(key):
    document = JsonDocument('{"a": 1, // one\n "b": 2, // two\n "c": 3}')
    document.remove((key,))
    assert document.get(()) == {name: value for name, value in zip("abc", (1, 2, 3), strict=True) if name != key}
    assert "// one" in document.text and "// two" in document.text


@pytest.mark.parametrize("text", ["{", "[]", '{"a": 1} x', '{"a" 1}', "{a: 1}", '{"a": 1 "b": 2}', '{"a": [,]}', "/*"])
def test_broken_json_is_refused_with_its_line(text):
    with pytest.raises(ValueError, match="line 1"):
        JsonDocument(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        '# mine\nmodel = "o" # why\n',
        '[mcp_servers.other]\ncommand = "x"\n\n# about a\n[a]\nb = """\n[c]\n"""\n',
        'mcp_servers = { other = { command = "x" } }\n',
        'mcp_servers.other.command = "x"\n',
        "[[a]]\nn = 1\n# about b\n[b]\n# the second a\n[[a]]\nn = 2\n",
    ],
)
def test_a_toml_table_comes_and_goes(text):
    document = TomlDocument(text)
    before = document.get(())
    document.put(("mcp_servers", "observer"), SERVER)
    assert document.get(()) == {**before, "mcp_servers": {**before.get("mcp_servers", {}), "observer": SERVER}}
    document.remove(("mcp_servers", "observer"))
    assert document.get(()) == before
    assert document.text.replace(" ", "") == text.replace(" ", "")


def test_toml_written_after_our_table_is_kept_with_its_comments():
    document = TomlDocument('model = "o"\n')
    document.put(("mcp_servers", "observer"), SERVER)
    later = '\n# Trusted since May\n[projects."/work"]\ntrust_level = "trusted"\n'
    document = TomlDocument(document.text + "\n[mcp_servers.observer.env]\nA = 'b'\n" + later)
    document.remove(("mcp_servers", "observer"))
    assert document.text == 'model = "o"\n' + later
