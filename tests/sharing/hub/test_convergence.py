"""The rule that picks the current revision. It needs no hub."""

from hypothesis import given
from hypothesis import strategies as st

from observer.records.observations import Revision, Signer, Source
from observer.store.convergence import losers, weigh, winner
from tests.support.shelf import lesson


def revision(uid, parent="", source=Source.USER, at=0):
    return Revision(uid=uid, parent=parent, at=at, signer=Signer(source=source), state=lesson(None, uid))


@st.composite
def histories(draw):
    history = [revision("0")]
    for number in range(1, draw(st.integers(2, 10))):
        parent, source = draw(st.sampled_from(history)), draw(st.sampled_from(Source))
        history.append(revision(str(number), parent.uid, source, at=draw(st.integers(0, 3))))
    return history


def current(history):
    return winner(history, weigh(history, {}))


@given(histories(), st.randoms())
def test_the_order_of_arrival_does_not_matter(history, chance):
    assert current(chance.sample(history, len(history))) == current(history)


@given(histories(), st.sampled_from(Source))
def test_a_change_to_the_current_revision_holds_whoever_makes_it_and_whatever_their_clock(history, source):
    change = revision("new", current(history).uid, source, at=0)
    assert current([*history, change]) == change


def test_an_earlier_revision_beyond_a_gap_is_no_conflict():
    first, last, rival = revision("first"), revision("last", "retracted"), revision("rival", "retracted")
    assert losers([first, last, rival], last) == [rival]


def test_parents_in_a_circle_end():
    circle = [revision("a", "b"), revision("b", "a")]
    assert losers(circle, current(circle)) == []
