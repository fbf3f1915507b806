import pytest

from tests.support.distilling import learn
from tests.support.stories import Story, invoice_rounding

CHECK = "pytest tests/test_cart.py"
RED = "FAILED tests/test_cart.py::test_total\nE   KeyError: 'currency'\n1 failed in 0.2s"
OLD, GUESS, FIX = (
    "    rate = rates[code]",
    "    rate = rates.get(code, fallback_rate)",
    "    rate = lookup(code.upper())",
)


def failing():
    return Story().user("The cart total crashes. Fix it.").run(CHECK, RED, code=1)


def guessed():
    return failing().say("Trying a fallback rate.").edit("cart.py", OLD, GUESS).run(CHECK, RED, code=1)


def fixed(story, old=OLD):
    story.edit("cart.py", old, FIX).run(CHECK, "1 passed")
    return story.answer("The cause was that currency codes arrive in lower case. They are now upper-cased on lookup.")


def test_attempts_are_named_and_listed_under_the_fix():
    learned = learn(invoice_rounding(Story()))
    assert [draft.title for draft in learned.of("dead-end")] == [
        "A tolerance in the comparison did not fix test_total_with_tax",
        "Rounding up did not fix test_total_with_tax",
    ]
    assert [attempt.what.partition(" (")[0] for attempt in learned.only("bugfix").tried] == [
        "A tolerance in the comparison",
        "Rounding up",
    ]


@pytest.mark.parametrize(
    "undo",
    [
        lambda story: story.edit("cart.py", GUESS, OLD),
        lambda story: story.run("git checkout -- cart.py"),
        lambda story: story.run("git restore ."),
        lambda story: story.say("That made no difference.").run("git stash"),
        lambda story: story.run("cd /home/dev/work/shop && git reset --hard"),
    ],
)
def test_each_way_to_undo(undo):
    dead_end = learn(undo(guessed())).only("dead-end")
    assert (dead_end.backing, dead_end.files, dead_end.symptom) == ("undo", ("cart.py",), "KeyError: 'currency'")
    assert (dead_end.undone[0].added, dead_end.citations[0].lines) == (GUESS, OLD)


def test_a_stash_that_comes_back_is_no_undo():
    assert not learn(guessed().say("Same error.").run("git stash").run(CHECK, RED, code=1).run("git stash pop")).lessons


def test_an_attempt_made_through_the_shell():
    story = failing().say("Trying a fallback rate.").run("sed -i 's/rates.code./rates.get(code)/' cart.py")
    learned = learn(fixed(story.run(CHECK, RED, code=1).run("git checkout cart.py")))
    assert learned.types == ["bugfix", "dead-end"] and learned.only("dead-end").files == ("cart.py",)


def test_the_next_diagnosis_is_not_taken_for_the_outcome_of_an_attempt():
    story = guessed().run("git checkout cart.py").say("The codes arrive in lower case, so the lookup misses them.")
    assert learn(story).only("dead-end").why.endswith("it still failed with KeyError: 'currency'")


def test_removing_a_new_file_is_an_undo():
    story = failing().say("Trying a rate cache.").write("rate_cache.py", "class RateCache:\n    rates = {}")
    dead_end = learn(story.run(CHECK, RED, code=1).run("rm rate_cache.py")).only("dead-end")
    assert "rate cache" in dead_end.title and dead_end.backing == "undo"


def test_an_attempt_that_is_overwritten_by_the_fix():
    assert learn(fixed(guessed(), old=GUESS)).types == ["bugfix", "dead-end"]


def test_attempt_and_cause_can_be_prompts_apart():
    story = guessed().answer("No luck so far.").user("What time zone is the server in?").answer("UTC.")
    learned = learn(fixed(story.user("Revert that and look again.").edit("cart.py", GUESS, OLD)))
    assert "fallback rate" in learned.only("dead-end").title
    assert learned.only("bugfix").signatures == learned.only("dead-end").signatures != ()


def test_it_works_without_a_word_of_english():
    story = Story().user("Der Warenkorb stürzt ab.").run(CHECK, RED, code=1).edit("cart.py", OLD, GUESS)
    story.run(CHECK, RED, code=1).edit("cart.py", GUESS, OLD).edit("cart.py", OLD, FIX).run(CHECK, "1 passed")
    learned = learn(story.answer("Die Währungscodes kamen in Kleinbuchstaben an und werden jetzt umgewandelt."))
    assert learned.types == ["bugfix", "dead-end"]
    assert "Kleinbuchstaben" in learned.only("bugfix").text


@pytest.mark.parametrize(
    "prove",
    [
        lambda story: story.edit("cart.py", FIX, OLD).run(CHECK, RED, code=1).edit("cart.py", OLD, FIX),
        lambda story: (
            story.say("Reverting it to confirm that the test fails without the fix.")
            .run("git checkout cart.py")
            .run(CHECK, RED, code=1)
            .say("It fails in the same way, as it should.")
            .edit("cart.py", OLD, FIX)
        ),
        lambda story: story.run("git stash").run(CHECK, RED, code=1).run("git stash pop"),
        lambda story: story.run(f"git stash && {CHECK}; git stash pop", RED, code=1),
        lambda story: (
            story.edit("cart.py", FIX, "    rate = None")
            .run(CHECK, RED, code=1)
            .edit("cart.py", "    rate = None", FIX)
        ),
    ],
)
def test_reverting_to_prove_that_a_test_fails_is_no_dead_end(prove):
    story = prove(failing().edit("cart.py", OLD, FIX).run(CHECK, "1 passed"))
    assert learn(story.answer("The cause was that codes were looked up in lower case.")).types == ["bugfix"]


def test_a_typo_is_no_dead_end():
    typo = "    rate = lokup(code.upper())"
    story = failing().edit("cart.py", OLD, typo).run(CHECK, "NameError: name 'lokup' is not defined", code=1)
    assert learn(fixed(story.say("That didn't work: a typo."), old=typo)).types == ["bugfix"]


def test_what_a_linter_objects_to_is_no_dead_end():
    story = failing().edit("cart.py", OLD, GUESS).run("ruff check", "cart.py:4:9: F821 Undefined name", code=1)
    assert learn(fixed(story.say("That name was wrong."), old=GUESS)).types == ["bugfix"]


def test_a_first_red_test_is_neither_a_dead_end_nor_a_bug():
    story = (
        Story().user("Add discounts to the cart").write("tests/test_cart.py", "def test_total():\n    assert total()")
    )
    story.run(CHECK, RED, code=1).write("discounts.py", "def discount(total):\n    return total * 0.9")
    assert not learn(story.run(CHECK, "1 passed").answer("Added a ten per cent discount to cart totals.")).lessons


@pytest.mark.parametrize("path", ["repro.py", "/tmp/look.py", "scripts/show_rates.py"])
def test_deleting_a_scratch_script_is_no_dead_end(path):
    story = failing().write(path, "import cart\ncart.total()").run(f"python {path}", "KeyError: 'currency'", code=1)
    learned = learn(fixed(story.say("Same error.").run(f"rm {path}")))
    assert learned.types == ["bugfix"] and learned.only("bugfix").files == ("cart.py",)


def test_taking_out_a_print_is_no_dead_end():
    story = failing().edit("cart.py", OLD, f"    print(code)\n{OLD}").run(CHECK, RED, code=1)
    assert learn(fixed(story.edit("cart.py", f"    print(code)\n{OLD}", OLD))).types == ["bugfix"]


def test_an_idea_that_is_only_refined_is_no_dead_end():
    refined = "    rate = rates.get(code.upper(), fallback_rate)"
    story = guessed().edit("cart.py", GUESS, refined).run(CHECK, "1 passed")
    assert learn(story.answer("The cause was that unknown codes had no fallback.")).types == ["bugfix"]


def test_a_change_is_cleared_when_the_test_was_at_fault():
    story = guessed().say("Still failing, because the test expects euros.")
    story.edit("tests/test_cart.py", "assert total() == 5", "assert total() == 6").run(CHECK, "1 passed")
    assert not learn(fixed(story, old=GUESS)).of("dead-end")


def test_wondering_whether_it_still_fails_is_no_verdict():
    story = failing().edit("cart.py", OLD, GUESS).say("Let me check whether it still fails.")
    assert not learn(fixed(story, old=GUESS)).of("dead-end")


def test_a_fix_that_the_user_finds_wanting_and_that_is_undone():
    story = Story().user("The cart total crashes.").edit("cart.py", OLD, GUESS).answer("Added a fallback.")
    dead_end = learn(story.user("That didn't help.").edit("cart.py", GUESS, OLD)).only("dead-end")
    assert "fallback_rate" in dead_end.title and "That didn't help" in dead_end.why


def test_an_experiment_that_the_agent_measures_and_takes_back():
    story = Story().user("Speed it up").say("Trying a rate cache.").edit("cart.py", OLD, GUESS).run("hyperfine cart")
    story.say("It is slower, since each code comes once.").run("git checkout cart.py")
    assert learn(story).only("dead-end").title == "A rate cache did not help"
