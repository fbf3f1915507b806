"""The viewer of a real daemon."""

import httpx

from observer.memory import client
from observer.store.config import save_settings
from tests.support.upkept import saved


class Viewer:
    """A real daemon, and a signed-in client that sends what a browser would."""

    def __init__(self, daemon):
        save_settings(daemon.home, "viewer", {"port": 0})
        save_settings(daemon.home, "search", {"embedding_model": "none"})
        self.daemon, self.url = daemon, daemon.start().get("status")["url"]
        self.http = httpx.Client(base_url=self.url, headers={"accept": "text/html"}, follow_redirects=True, timeout=60)
        self.root = self.http.get(self.link()).url.path.rstrip("/")
        self.http.base_url = self.site = self.url + self.root

    def link(self):
        return client.request(self.daemon.home, "POST", "/api/sign-in")["url"]

    def page(self, path, status=200, /, **query):
        answer = self.http.get(path.removeprefix(self.root), params=query)
        assert answer.status_code == status, answer.text
        return answer.text

    def post(self, path, status=200, **form):
        answer = self.http.post(path.removeprefix(self.root), data=form, headers={"origin": self.url})
        assert answer.status_code == status, answer.text
        return answer.text

    def job(self, name, **arguments):
        return list(client.stream(self.daemon.home, "POST", f"/api/jobs/{name}", body=arguments))[-1]["result"]

    def ingest(self, *stories):
        self.job("ingest", paths=[str(saved(story)) for story in stories])

    def lessons(self, **query):
        return self.daemon.get("search", all_projects=True, **query)

    def lesson(self, number):
        return self.daemon.get("observations", all_projects=True, ids=number)[0]
