import pytest

from tests.support.browsers import chromium
from tests.support.repos import commit
from tests.support.upkept import FILES, rounding_fixed
from tests.support.viewers import Viewer


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def viewer(daemon):
    viewer = Viewer(daemon)
    yield viewer
    viewer.http.close()


@pytest.fixture
def fix(viewer, repo):
    """The bugfix of a session that also had two dead ends, in a repository that has its code."""
    commit(repo, FILES)
    viewer.ingest(rounding_fixed(repo, 2))
    (found,) = viewer.lessons(type="bugfix")
    return found
