import json

import httpx
import jsonschema

EVENT = {"observer_event": 1, "agent": "mine", "session": "s", "time": 1.8e9, "kind": "prompt", "text": "Hello"}


def closed(schema):
    """Clients must allow new fields. This test must not, or the description would fall behind."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    rest = {"additionalProperties": False} if "properties" in schema else {}
    return {name: closed(value) for name, value in schema.items()} | rest


def operations(document):
    return {(method.upper(), path) for path, methods in document["paths"].items() for method in methods}


def test_real_answers_fit_it(viewer, fix, repo, home):
    viewer.post(f"/lessons/{viewer.lessons(type='dead-end')[0]['id']}/invalidate", reason="It works")
    viewer.daemon.hook("codex", "SessionStart", {"session_id": "later", "cwd": str(repo), "source": "startup"})
    document = closed(viewer.http.get("/api/openapi.json").json())
    calls = [
        ("GET", "/api/search", {"history": True}, 200),
        ("GET", "/api/search", {"type": "nonsense"}, 400),
        ("GET", "/api/timeline", {"id": fix["id"]}, 200),
        ("GET", "/api/observations", {"ids": fix["id"], "evidence": True, "related": True}, 200),
        ("GET", "/api/why", {"at": "tests/"}, 200),
        ("GET", "/api/context", {"last": True}, 200),
        *(("GET", f"/api/{name}", {}, 200) for name in ("context", "sessions", "coverage")),
        *(("GET", f"/api/{name}", {}, 200) for name in ("status", "ready", "openapi.json")),
        *(("POST", f"/api/{name}", {}, 200) for name in ("events", "pause", "resume", "sign-in", "jobs/{job}")),
    ]
    assert {call[:2] for call in calls} == operations(document)
    with httpx.Client(base_url=viewer.url, headers={"authorization": f"Bearer {home.token.read_text()}"}) as http:
        for method, path, query, status in calls:
            operation = document["paths"][path][method.lower()]
            described = {parameter["name"] for parameter in operation.get("parameters", ())}
            assert query.keys() <= described
            answer = http.request(
                method,
                path.replace("{job}", "index"),
                params=query | ({"project": str(repo)} if "project" in described else {}),
                content=json.dumps(EVENT | {"cwd": str(repo)}) if path == "/api/events" else None,
            )
            assert answer.status_code == status, path
            content = operation["responses"]["200" if status == 200 else "default"]["content"]
            schema = content[answer.headers["content-type"]]["schema"]
            for value in map(json.loads, answer.text.splitlines()):
                assert value
                jsonschema.validate(value, schema | {"components": document["components"]})
