"""A dump does not know which of its tokens were revoked afterwards."""

import os

import pytest

from observer.records.problems import ObserverError
from observer.sharing.hub import database
from observer.sharing.sync.protocol import ACCESS_PATH
from tests.support.installed import eventually, observer_json


def status(hub, token):
    with hub.http(token) as http:
        return http.get(ACCESS_PATH).status_code


async def test_a_restored_token_serves_only_once_it_is_confirmed(hub, machine):
    alice, bob = await machine("alice"), await machine("bob")
    backup = hub.postgres.back_up(hub.database_url)
    await hub.revoke("bob")
    hub.query("VACUUM (FULL, FREEZE) tokens")
    await alice.remember("Written after Bob left")
    await alice.sync()

    hub.postgres.restore(hub.database_url, backup)
    operator = {"env": os.environ | {"OBSERVER_HUB_DATABASE_URL": hub.database_url}}
    assert {each["state"] for each in observer_json("hub", "token", "list", **operator)} == {"suspended"}
    with pytest.raises(ObserverError, match="hub token confirm"):
        await alice.sync()
    assert len(observer_json("hub", "token", "confirm", "--person", "alice", **operator)["confirmed"]) == 1
    await alice.sync()
    carol = await machine("carol")
    await carol.sync()
    assert await carol.titles() == ["Written after Bob left"] and status(hub, bob.token) == 403

    hub.postgres.restore(hub.database_url, hub.postgres.back_up(hub.database_url))
    assert status(hub, alice.token) == 403


async def test_point_in_time_recovery_suspends_tokens_and_a_crash_does_not(hub):
    token = await hub.token("bob")
    hub.postgres.kill()
    hub.postgres.start()
    assert status(hub, token) == 200
    hub.postgres.recover()
    eventually(lambda: status(hub, token) == 403)
    await hub.confirm("bob")
    eventually(lambda: status(hub, token) == 200)


@pytest.mark.parametrize(("is_restored", "expected"), [(False, 200), (True, 403)])
async def test_an_upgrade_confirms_the_tokens_of_a_first_release_unless_they_were_restored(hub, is_restored, expected):
    hub.query((database.STEPS / "0001_hub.sql").read_text() + "; CREATE TABLE hub_migrations AS SELECT '0001_hub' name")
    token = "obh_" + "a" * 43
    hub.query(
        f"""INSERT INTO tokens VALUES ('t1', sha256('{token}'), 'bob', '', now(), now() + '1 day');
            INSERT INTO audit (person, token_id, action, detail) VALUES ('', '', 'token', 't1 for bob')"""
    )
    if is_restored:
        hub.postgres.restore(hub.database_url, hub.postgres.back_up(hub.database_url))
    assert status(hub, token) == expected
