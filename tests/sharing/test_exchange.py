import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from observer.records.codec import to_plain
from observer.records.observations import Citation, Closure, Ending, Revision, Source
from observer.records.sessions import Session, Summary
from observer.sharing import exchange
from observer.sharing.checking import MalformedError
from tests.support.secrets import SECRETS
from tests.support.shelf import SIGNER, lesson

REVISION = Revision(uid="r1", at=1.5, signer=SIGNER, state=lesson(None, "A title", citations=(Citation("a.py"),)))
SESSION = Session(id="s1", agent="codex", project_id=0, started_at=1, last_at=2)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["path", "what", "x"]), inner),
    max_leaves=5,
)


def with_state(**fields):
    plain = exchange.encode_revision(REVISION)
    return plain | {"state": plain["state"] | fields}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"title": 3}, "state.title is wrong .expected `str`"),
        ({"title": "x" * 200_001}, "state.title must be text of at most"),
        ({"facts": ["word " * 30_000] * 10}, "larger than"),
        ({"facts": "one"}, "state.facts is wrong .expected `array`"),
        ({"type": "rumour"}, "state.type is wrong .not one of the choices.$"),
        ({"valid_from": float("nan")}, "valid_from must be a time"),
        ({"valid_from": 1_750_000_000_000}, "valid_from must be a time"),
        ({"pinned": 1}, "pinned is wrong .expected `bool`"),
        ({"uid": ""}, "uid is missing"),
        ({"commit": "--output=x"}, "commit must be a commit"),
        ({"author": "a\nb"}, "author must be one line"),
        ({"tried": [{"what": "x"}]}, r"tried\[0\] is wrong .* missing required field `outcome`"),
        *(
            ({"files": [path]}, "leaves the repository")
            for path in ("../x", "/x", "a/../../x", "C:\\x", "~/x", "..\\x")
        ),
        ({"citations": [{"path": "../x"}]}, "citations is empty or leaves"),
    ],
)
def test_a_wrong_field_is_named(fields, cause):
    with pytest.raises(MalformedError, match=cause):
        exchange.decode_revision(with_state(**fields))


@given(st.sampled_from(["title", "tried", "citations", "undone", "closure", "valid_from", "uid", "backing"]), ANY_JSON)
def test_any_value_is_refused_or_can_be_stored_and_shown(field, value):
    try:
        revision = exchange.decode_revision(with_state(**{field: value}))
    except MalformedError as error:
        assert "\n" not in str(error)
    else:
        assert json.dumps(revision.state.to_json(), ensure_ascii=False, allow_nan=False).encode()


def test_what_is_local_to_a_store_does_not_travel():
    assert exchange.decode_revision(with_state(id=4, project_id=9, uses=50, added_later=1)) == REVISION
    assert (
        exchange.decode_session(exchange.encode_session(replace(SESSION, row=3, project_id=7)) | {"project_id": 1})
        == SESSION
    )
    outside = replace(REVISION, state=replace(REVISION.state, files=("/home/me/notes.txt",)))
    assert exchange.decode_revision(exchange.encode_revision(outside)) == REVISION


def test_both_directions_redact():
    text = SECRETS[0].text
    closure = Closure(ending=Ending.INVALID, valid_to=1, closed_at=1, source=Source.USER, reason=text)
    revision = replace(REVISION, note=text, state=replace(REVISION.state, why=text, closure=closure))
    session = replace(SESSION, summary=Summary(title=text, left_open=(text,)))
    outgoing = exchange.encode_revision(revision), exchange.encode_session(session)
    incoming = exchange.decode_revision(to_plain(revision)), exchange.decode_session(to_plain(session))
    assert SECRETS[0].value not in repr((outgoing, incoming))
