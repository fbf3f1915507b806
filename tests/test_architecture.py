import re

from tests.support import CHECKOUT

PACKAGE = CHECKOUT / "observer"


def test_commands_and_pages_never_take_the_database_from_the_facade():
    """import-linter sees imports, and not this."""
    sources = [*PACKAGE.glob("cli/**/*.py"), *PACKAGE.glob("daemon/viewer/*.py")]
    assert sources
    assert [path.name for path in sources if re.search(r"memory\.db\b", path.read_text(encoding="utf-8"))] == []
