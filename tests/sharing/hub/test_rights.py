"""What each token gets from each route, and what the hub makes of bad requests."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from observer.records.problems import ObserverError
from observer.sharing.hub.api import Api
from observer.sharing.sync import protocol
from observer.sharing.sync.protocol import ACCESS_PATH, PERSONAL_LOG_PATH, PROJECT_LOG_PATH
from tests.support.hubs import SHOP, settle
from tests.support.installed import eventually
from tests.support.secrets import SECRETS
from tests.support.stories import Story, invoice_rounding

pytestmark = pytest.mark.full

ROUTES = [
    (method, route.path)
    for route in Api(None, 0).app().routes
    for method in route.methods - {"HEAD"}
    if route.path != "/health"
]


def entry(title="A lesson", *, signer="someone", **state):
    uid = uuid.uuid4().hex
    state = {"uid": uuid.uuid4().hex, "type": "decision", "title": title, "source": "user", "recorded_at": 1} | state
    body = {"uid": uid, "at": 1, "signer": {"source": "user", "author": signer}, "state": state}
    return {"kind": "revision", "uid": uid, "weight": [1, 0, 0, 0, 0], "body": body}


def push(http, *entries, path=PROJECT_LOG_PATH):
    return http.post(path, params={"name": SHOP}, json={"version": 1, "entries": entries})


def pull(http, **query):
    return http.get(PROJECT_LOG_PATH, params={"name": SHOP} | query).json()


def every_route(http, name=SHOP):
    query, body = {"name": name, "person": "alice"}, {"version": 1, "entries": [entry()]}
    return {route: http.request(*route, params=query, json=body) for route in ROUTES}


async def test_without_a_good_token_no_route_gives_or_takes_anything(hub):
    revoked, expired = await hub.token("gone", "admin"), await hub.token("late", "admin", days=1e-8)
    assert push(hub.http(revoked), entry()).status_code == 200
    await hub.revoke("gone")
    for token in (revoked, expired, "obh_" + "x" * 43, "nonsense", None):
        answers = every_route(hub.http(token))
        assert {(answer.status_code, *answer.json()) for answer in answers.values()} == {(401, "version", "error")}
    assert hub.query("SELECT count(*) FROM entries") == [(1,)]


async def test_a_member_of_another_project_cannot_even_tell_that_this_one_exists(hub, machine):
    alice = await machine("alice")
    await alice.live(invoice_rounding(Story(str(alice.repo))))
    await alice.sync()
    stranger = hub.http(await hub.token("eve", "admin", "example.com/other", personal=False))
    answers, about_nothing = every_route(stranger), every_route(stranger, "example.com/nothing")

    assert SHOP not in answers.pop(("GET", ACCESS_PATH)).text
    assert {answer.status_code for answer in answers.values()} == {404}
    assert all(answer.text == about_nothing[route].text for route, answer in answers.items())


async def test_nobody_gets_another_persons_session_records(hub, machine):
    alice = await machine("alice")
    await alice.live(Story(str(alice.repo), session="diary").user("Draft my resignation letter.").answer("Drafted."))
    await alice.sync()
    assert "resignation" in hub.http(alice.token).get(PERSONAL_LOG_PATH).text
    admin = hub.http(await hub.token("bob", "admin"))
    namesake = hub.http(await hub.token("eve", "admin", "alice"))  # a project that is called like the person
    sandbox = hub.http(await hub.token("alice", personal=False))
    for http in (sandbox, namesake, admin):
        for name in ("alice", "", SHOP):
            for answer in every_route(http, name).values():
                assert "resignation" not in answer.text and "diary" not in answer.text


async def test_a_reader_pulls_and_cannot_write(hub, machine):
    alice, rita = await machine("alice"), await machine("rita", right="reader")
    lesson = await alice.remember("Refunds settle overnight")
    await settle(alice, rita)
    await rita.remember("Only for Rita")
    await rita.forget(lesson)
    await settle(rita, alice)
    assert await alice.titles() == ["Refunds settle overnight"]

    answers = every_route(hub.http(rita.token))
    allowed = {route for route, answer in answers.items() if answer.status_code != 403}
    assert allowed == {
        ("GET", ACCESS_PATH),
        ("GET", PROJECT_LOG_PATH),
        *((m, PERSONAL_LOG_PATH) for m in ("GET", "POST")),
    }


async def test_an_admin_reads_the_audit_log_and_expels_a_member(hub, machine):
    alice, bob = await machine("alice", right="admin"), await machine("bob")
    lesson = await bob.remember("Refunds settle overnight")
    await bob.sync()
    await bob.forget(lesson)
    await bob.sync()
    async with bob.memory.sync.membership.remote() as remote:
        with pytest.raises(ObserverError, match="needs the right admin"):
            await remote.expel(SHOP, "alice")
    async with alice.memory.sync.membership.remote() as remote:
        assert await remote.expel(SHOP, "bob") == 1
        lines = await remote.audit(SHOP, 3)
    assert [(line.person, line.action) for line in lines] == [
        ("bob", "revision"),
        ("bob", "forgotten"),
        ("alice", "expel"),
    ]
    assert lesson.uid in lines[0].detail
    assert "no right" in (await bob.sync())[SHOP]["error"]


async def test_a_write_is_its_tokens_whatever_it_claims(hub):
    bob = hub.http(await hub.token("bob"))
    closure = {"ending": "invalid", "valid_to": 1, "closed_at": 1, "source": "user", "author": "alice"}
    push(bob, entry(signer="alice", author="alice", closure=closure), entry(signer="alice") | {"seal": "0" * 32})
    (stored,) = pull(bob)["entries"]
    assert "alice" not in json.dumps(stored)

    stored["uid"] = stored["body"]["uid"] = "another"  # a seal holds for one revision only
    assert push(hub.http(await hub.token("eve")), stored).json().get("accepted", 0) == 0


async def test_pushing_twice_adds_nothing_and_what_was_erased_is_not_taken_back(hub):
    http, first = hub.http(await hub.token("bob")), entry("zanzibar", uid="one")
    assert [push(http, first, first).json().get("accepted", 0) for _ in range(2)] == [1, 0]
    push(http, {"kind": "forgotten", "uid": "one"}, {"kind": "forgotten", "uid": "two"})
    push(http, first, entry("zanzibar", uid="one"), entry("zanzibar", uid="two"))
    assert [each["kind"] for each in pull(http)["entries"]] == ["forgotten", "forgotten"]
    assert "zanzibar" not in hub.dump()


async def test_the_hub_checks_and_redacts_each_entry_itself(hub):
    http = hub.http(await hub.token("bob"))
    bad = [
        entry(files=["../../etc/passwd"]),
        entry(type="order"),
        entry(held=True),
        entry(origin="repository"),
        entry() | {"weight": [1]},
        entry() | {"uid": "other"},
        {"kind": "session", "uid": "s", "body": {}},
        {"kind": "event", "uid": "e"},
        {"kind": "forgotten", "uid": "a\0b"},
        None,
    ]
    receipt = push(
        http, *bad, entry("Nul \0 and 用户'); DROP TABLE entries; --", why=SECRETS[0].text, valid_from=3e10)
    ).json()
    assert [refusal["number"] for refusal in receipt["refused"]] == list(range(len(bad)))
    (stored,) = pull(http)["entries"]
    assert "用户'); DROP" in stored["body"]["state"]["title"]
    assert stored["body"]["state"]["valid_from"] < 3e10
    assert SECRETS[0].value not in hub.dump()


async def test_malformed_and_oversized_requests_are_refused_whole(hub):
    http = hub.http(await hub.token("bob"))
    bodies = [
        b"",
        b"[]",
        b"\xff",
        b"[" * 100_000,
        b'{"version":2,"entries":[]}',
        b'{"version":1,"entries":[],"mark":"x"}',
    ]
    assert {http.post(PERSONAL_LOG_PATH, content=body).status_code for body in bodies} == {400}
    queries = [{"after": "-1"}, {"after": "9" * 30}, {"after": "²"}, {"mark": "1:\0"}]
    assert {http.get(PERSONAL_LOG_PATH, params=query).status_code for query in queries} == {400}
    assert push(http, *[{}] * (protocol.MAX_ENTRIES + 1)).status_code == 413
    assert http.post(PERSONAL_LOG_PATH, content=iter([b" " * 1_000_000] * 9)).status_code == 413


async def test_replicas_start_together_and_share_one_rate_limit(hub):
    replicas = [hub.launch("--requests-per-minute", "5") for _ in range(3)]
    urls = [replica.ready().url for replica in replicas]
    token = await hub.token("bob")
    # Twelve requests exceed it even if a minute begins among them, which each replica's own four would not.
    answers = [hub.http(token, url).get(ACCESS_PATH) for url in urls * 4]
    refused = [answer for answer in answers if answer.status_code == 429]
    assert answers[0].status_code == 200 and refused and "retry-after" in refused[0].headers
    assert hub.http(await hub.token("alice")).get(ACCESS_PATH).status_code == 200


async def test_a_reader_never_skips_a_push_that_commits_late(hub):
    slow, quick = await hub.token("slow"), await hub.token("quick")
    reader, other_replica = hub.http(quick), hub.launch().ready()
    hub.query(
        """CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS
               'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
           CREATE TRIGGER dawdle AFTER INSERT ON audit FOR EACH ROW
               WHEN (new.person = 'slow') EXECUTE FUNCTION dawdle()"""
    )

    def waiting():
        return hub.query("SELECT count(*) FROM pg_locks WHERE NOT granted")[0][0]

    with ThreadPoolExecutor() as threads, psycopg.connect(hub.database_url) as holder:
        holder.execute("SELECT pg_advisory_xact_lock(1)")
        late = threads.submit(push, hub.http(slow), entry("Late"))
        eventually(waiting)
        prompt = threads.submit(push, hub.http(quick, other_replica.url), entry("Prompt"))
        eventually(lambda: prompt.done() or waiting() == 2)
        first = pull(reader)
        assert not late.done()  # so it is not acknowledged before its commit
        holder.rollback()
    entries = first["entries"] + pull(reader, after=first["last"])["entries"]
    assert [each["body"]["state"]["title"] for each in entries] == ["Late", "Prompt"]


async def test_pages_are_bounded_and_add_up_to_the_log(hub, machine):
    alice = await machine("alice")
    http = hub.http(alice.token)
    push(http, *(entry(f"Long {n}", why="word " * 30_000) for n in range(20)))
    push(http, *(entry(f"Short {n}") for n in range(protocol.MAX_ENTRIES)))
    assert len(pull(http)["entries"]) < 20
    assert (await alice.sync())[SHOP]["pulled"] == len(await alice.titles()) == 1020
    assert await alice.memory.search("short 999", project=alice.repo)
