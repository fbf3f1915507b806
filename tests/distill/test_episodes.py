from hypothesis import given
from hypothesis import strategies as st

from observer.distill.episodes import MAX_CALLS, MAX_CHARACTERS, answers, passages, split
from observer.records.events import Event, Kind
from tests.support.stories import Story


def test_a_turn_stays_open_until_it_ends_or_is_flushed():
    story = Story().user("Tidy the imports").run("ruff check")
    assert split(story.events, flush=False) == []
    assert split(story.events, flush=True) == [story.events]
    assert split(story.answer("They are tidy.").events, flush=False) == [story.events]


def test_the_next_prompt_closes_an_interrupted_turn():
    events = Story().user("Tidy the imports").run("ruff check").user("Stop").user("Do the tests first").events
    assert split(events, flush=False) == [events[:2]]


def test_a_long_turn_is_sliced_by_calls_and_by_size():
    many, large = Story().user("Go"), Story().user("Go")
    for _ in range(250):
        many.run("ls")
        large.run("make", "x" * 5_000)
    sizes = [sum(event.kind is Kind.CALL for event in episode) for episode in split(many.events, flush=True)]
    assert sizes == [MAX_CALLS] * 4 + [10]
    assert all(
        sum(len(e.text) for e in episode) < MAX_CHARACTERS + 5_000 for episode in split(large.events, flush=True)
    )


@given(st.lists(st.tuples(st.sampled_from(Kind), st.sampled_from([0, 10, 30_000])), max_size=80), st.integers(1, 9))
def test_episodes_do_not_depend_on_how_events_arrive(shapes, piece):
    events = [
        Event(uid=str(at), agent="codex", session="s", at=at, kind=kind, text="x" * size)
        for at, (kind, size) in enumerate(shapes)
    ]
    closed, waiting = [], []
    for start in range(0, len(events), piece):
        waiting += events[start : start + piece]
        episodes = split(waiting, flush=False)
        closed += episodes
        waiting = waiting[sum(map(len, episodes)) :]
    assert closed + split(waiting, flush=True) == split(events, flush=True)
    assert [event for episode in closed for event in episode] + waiting == events


def test_a_longer_remark_between_calls_is_a_passage():
    remark = "The cart is rebuilt from the cookie on every request, and the cookie holds only ids. " * 2
    assert [event.text for event in passages(Story().say(remark).run("ls").events)] == [remark]


def test_passages_are_the_prompts_and_answers_that_say_something():
    story = Story().user("Where is the cart stored?").say("Looking at the models first.").run("ls")
    story.answer("In the session cookie.").user("ok").answer("Done.").user("购物车在哪")
    assert [event.text for event in passages(story.events)] == [
        "Where is the cart stored?",
        "In the session cookie.",
        "购物车在哪",
    ]
    assert [event.text for event in answers(story.events)] == ["In the session cookie.", "Done."]
