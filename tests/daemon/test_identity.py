"""One daemon per data folder, reachable by its owner alone."""

import os
import shutil
import socket
import subprocess
import sys

import httpx
import psutil

from observer.memory import client
from observer.store.config import save_settings
from observer.store.home import Home
from tests.support.installed import daemon_pid, eventually, observer, observer_json


def test_many_starts_at_once_give_one_daemon(daemon, home):
    starts = [subprocess.Popen([sys.executable, "-m", "observer", "start"]) for _ in range(10)]
    assert [start.wait() for start in starts] == [0] * 10

    def daemons():
        found = psutil.process_iter(["cmdline", "environ"])
        ours = [p for p in found if (p.info["environ"] or {}).get("OBSERVER_HOME") == str(home.path)]
        return [p.pid for p in ours if p.info["cmdline"][-1:] == ["daemon"]]

    eventually(lambda: daemons() == [daemon_pid(home)])


def test_a_stale_pid_is_never_signalled(daemon, home):
    with subprocess.Popen(["sleep", "60"]) as stranger:
        home.create()
        home.lock.write_text(f"daemon {stranger.pid}")
        assert observer_json("stop")["stopped"] is False
        assert observer_json("start")["pid"] != stranger.pid
        assert stranger.poll() is None
        stranger.kill()


def test_a_taken_port_means_another_port(daemon, home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        save_settings(home, "viewer", {"port": port})
        url = daemon.start().get("status")["url"]
    assert url.startswith("http://127.0.0.1:") and not url.endswith(f":{port}")


def test_a_data_folder_too_deep_for_a_socket_works(user_home):
    home = Home.at(user_home / ("deep" * 30))
    client.start_daemon(home)
    try:
        path = client.request(home, "GET", "/api/status")["socket"]
        with httpx.Client(transport=httpx.HTTPTransport(uds=path)) as http:
            assert http.get("http://localhost/api/search?all_projects=true").json() == []
    finally:
        client.stop_daemon(home)
    assert not os.path.exists(path)


def test_a_daemon_whose_data_folder_is_deleted_ends(daemon, home):
    process = psutil.Process(daemon.start().get("status")["pid"])
    shutil.rmtree(home.path)
    eventually(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)
    assert daemon.start().get("status")["running"]


def test_start_says_why_the_daemon_cannot_run(daemon, home):
    home.create()
    home.config.write_text("[model]\nprovider = 'antropic'\n")
    assert "line 2" in observer("start", code=1).stderr
    status = observer_json("status")
    assert not status["running"] and "Did you mean 'anthropic'?" in status["problems"][0]["message"]


def test_loopback_needs_the_token_our_host_and_our_origin(daemon, home):
    url = f"{daemon.start().get('status')['url']}/api/status"
    bearer = {"authorization": f"Bearer {home.token.read_text()}"}
    assert httpx.get(url, headers=bearer).json()["running"]
    assert httpx.get(url).status_code == 401
    assert httpx.get(url, headers={"authorization": "Bearer wrong"}).status_code == 401
    assert httpx.get(url, headers=bearer | {"host": "elsewhere.example"}).status_code == 403
    assert httpx.get(url, headers=bearer | {"origin": "https://elsewhere.example"}).status_code == 403
    assert httpx.post(url.replace("api/status", "mcp"), json={}).status_code == 401


def test_a_bad_request_names_its_cause(daemon):
    refusals = [
        ("search", 400, "project="),
        ("search?project=shop", 400, "full path"),
        ("search?all_projects=true&limit=many", 400, "limit"),
        ("search?all_projects=true&since=someday", 400, "someday"),
        ("search?all_projects=true&type=bug", 400, "bugfix"),
        ("observations?all_projects=true&ids=99999999999999999999", 400, "not an observation's id"),
        ("why?all_projects=true&at=README.md", 400, "one project's code"),
        ("why?project=/shop&file=README.md", 400, "`at`"),
        ("timeline?all_projects=true&id=7", 404, "#7"),
    ]
    with httpx.Client(transport=httpx.HTTPTransport(uds=daemon.start().get("status")["socket"])) as http:
        for path, status, cause in refusals:
            answer = http.get(f"http://localhost/api/{path}")
            assert answer.status_code == status and cause in answer.json()["error"], path
        assert http.post("http://localhost/api/events", content=b" " * (17 * 2**20)).status_code == 413
