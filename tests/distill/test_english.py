import pytest

from observer.distill.rules.english import EXAMPLES


@pytest.mark.parametrize("pattern", EXAMPLES, ids=[yes for yes, _ in EXAMPLES.values()])
def test_each_pattern_takes_its_example_and_not_its_counter_example(pattern):
    yes, no = EXAMPLES[pattern]
    assert pattern.search(yes) and not pattern.search(no)
