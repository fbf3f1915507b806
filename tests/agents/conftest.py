import pytest

from tests.support.transcripts import Follower, jsonl


@pytest.fixture
def read(tmp_path):
    """The events of a transcript that holds these records."""

    def events(*records, final=True):
        follower = Follower(tmp_path / "transcript.jsonl")
        follower.path.write_bytes(jsonl(*records))
        follower.read(final=final)
        assert not follower.skipped
        return follower.events

    return events
