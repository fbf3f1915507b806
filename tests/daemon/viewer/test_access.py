import re

import httpx

from observer.daemon.viewer.site import VIEWS
from tests.support.installed import eventually, observer, observer_json

PAGE = {"accept": "text/html"}


def test_strangers_are_refused_everywhere_and_change_nothing(viewer, fix, home):
    cookies, form = dict(viewer.http.cookies), {"reason": "no"}
    with httpx.Client(base_url=viewer.url) as stranger:
        for method, pattern, _ in [*VIEWS, ("GET", "/live", None)]:
            path = pattern.replace("{number}", str(fix["id"]))
            assert stranger.request(method, path, data=form, headers={"origin": viewer.url}).status_code == 401
            for headers in ({"host": "elsewhere.example"}, {"origin": "https://elsewhere.example"}, {"origin": "null"}):
                assert viewer.http.request(method, path, data=form, headers=headers).status_code == 403
            if method == "POST":
                assert viewer.http.post(path, data=form).status_code == 403
                assert viewer.http.post(path, data=form, headers={"origin": "http://127.0.0.1:1"}).status_code == 403
        refused = stranger.get("/", params={"token": "wrong", "code": "wrong"}, headers=PAGE)
        assert refused.status_code == 401 and "observer view" in refused.text and "shop" not in refused.text
        assert stranger.get("/static/viewer.css").status_code == 200
        for path in ("/static/%2e%2e/visit.py", "/static/missing.css", "/static/", "/static/viewer.css/", "/nowhere"):
            refused = stranger.get(path, headers=PAGE)
            assert refused.status_code == 401 and "shop" not in refused.text
        assert viewer.http.get("/static/%2e%2e/visit.py").status_code == 404
    assert viewer.lesson(fix["id"])["revision"] == fix["revision"] and not viewer.daemon.get("status")["paused_since"]

    # Neither the cookie nor the path opens anything alone.
    ((name, cookie),) = cookies.items()
    for path in ("/", "/api/status"):
        assert httpx.get(viewer.url + path, headers={"cookie": f"{name}={cookie}"}).status_code == 401
        assert httpx.get(viewer.site + path).status_code == 401
    assert home.token.read_text() not in cookie
    assert httpx.get(f"{viewer.url}/api/status", headers={"authorization": f"Bearer {cookie}"}).status_code == 401
    for path in ("/api/jobs/index", "/api/sign-in", "/mcp", "/hook/codex/Stop"):
        viewer.post(path, 403)


def test_a_code_signs_in_once_and_the_token_always(viewer, home):
    link = viewer.link()
    for address in (link, *2 * [f"{viewer.url}/?token={home.token.read_text()}"]):
        answer = httpx.get(f"{address}&q=cent")
        assert answer.status_code == 303 and answer.headers["location"] == f"{viewer.site}/?q=cent"
        attributes = set(answer.headers["set-cookie"].lower().split("; "))
        assert {"httponly", "samesite=strict", f"path={viewer.root}/"} <= attributes
    assert httpx.get(link).status_code == 401


def test_pages_may_load_nothing_from_elsewhere_and_run_nothing_inline(viewer):
    answer = viewer.http.get("/")
    policy = answer.headers["content-security-policy"]
    assert answer.headers["referrer-policy"] == "same-origin"
    assert "default-src 'none'" in policy and "unsafe" not in policy
    for address in re.findall(r'(?:src|href)="([^"#]+)"', answer.text):
        assert address.startswith("/") and viewer.http.get(viewer.url + address).status_code == 200


def test_view_opens_the_current_project_without_showing_the_token(viewer, fix, repo, home, tmp_path, monkeypatch):
    printed = observer("view", cwd=repo / "shop").stdout.strip()
    assert printed.endswith(f"&project={repo}") and httpx.get(printed).status_code == 303
    assert "project" not in observer_json("view", cwd=tmp_path)["url"]
    assert "observer projects" in observer("view", "--project", tmp_path, code=1).stderr

    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    observer("view", "--all-projects")
    link = eventually(lambda: opened.exists() and opened.read_text().strip())
    assert home.token.read_text() not in link and httpx.get(link).status_code == 303
