"""The same few situations in the many ways that users and agents put them."""

import pytest

from tests.support.distilling import learn
from tests.support.stories import Story

CHECK = "mix test"
FAILURE = "  1) test sends the digest (MailerTest)\n     ** (MatchError) {:error, :closed}\n12 tests, 1 failure"


def cookie_changed(request="Signing in on Safari takes me back to the form"):
    story = Story().user(request).edit("app/session.rb", "same_site: :strict", "same_site: :lax")
    return story.answer("Safari dropped the cookie after the redirect. I changed the cookie to SameSite=Lax.")


def then_the_proxy(story):
    story.edit("config/proxy.rb", "trusted = []", "trusted = [BALANCER]")
    return story.answer("Rails saw plain HTTP behind the load balancer. I added its range to the trusted proxies.")


@pytest.mark.parametrize(
    "words",
    [
        "still redirects",
        "nope, same thing",
        "no dice",
        "Nothing changed.",
        "didnt help",
        "it keeps happening",
        "that wasn't it",
        "I'm getting the exact same behaviour as before",
        "hm, that doesn't seem to have done anything",
        "Tried it on my phone and the problem persists",
    ],
)
def test_the_user_says_that_it_did_not_help(words):
    learned = learn(then_the_proxy(cookie_changed().user(words)))
    assert learned.only("dead-end").title.startswith("Changing the cookie")
    assert learned.only("bugfix").title == "Rails saw plain HTTP behind the load balancer"


@pytest.mark.parametrize(
    "words",
    [
        "That worked. The logout page still fails though.",
        "it's still running, meanwhile trust the proxy",
        "Make sure nothing changed for Chrome, and trust the proxy",
        "Is it still failing behind the proxy?",
        "no problem, same thing for the proxy please",
        "Nope, nothing else on that. Trust the proxy.",
    ],
)
def test_words_that_only_sound_like_an_objection(words):
    learned = learn(then_the_proxy(cookie_changed("Fix signing in on Safari").user(words)))
    assert not learned.of("dead-end") and not learned.of("decision") and not learned.withdrawn


def test_an_objection_goes_to_the_work_that_it_names():
    story = cookie_changed("Fix the Safari login").user("Fix the wrong year in the footer")
    story.edit("footer.erb", "2019", "Date.today.year").answer("The year was a literal, so it never moved on.")
    learned = learn(then_the_proxy(story.user("The Safari login is still broken")))
    assert "cookie" in learned.only("dead-end").title
    assert any("year" in fix.title for fix in learned.of("bugfix"))


@pytest.mark.parametrize(
    ("prompt", "types"),
    [("The last page of results is always empty", ["bugfix"]), ("Hide the last page when it is empty", [])],
)
def test_a_symptom_is_a_bug_report_unless_it_is_part_of_an_order(prompt, types):
    story = Story().user(prompt).edit("page.lua", "pages = n // size + 1", "pages = math.ceil(n / size)")
    assert learn(story.answer("`page_count` added one to totals that divide evenly.")).types == types


def test_the_user_rules_out_a_dependency():
    story = Story().user("cache the rates").write("Rates.php", "$r = new Redis();\n$r->setex('rates', 60, $json);")
    story.answer("Rates are now cached in Redis.").user("ugh no, we can't run Redis on the shared host")
    learned = learn(story.write("Rates.php", "file_put_contents($path, $json);").answer("Rates now go to a file."))
    assert learned.types == ["dead-end", "decision"]
    assert learned.only("dead-end").title.startswith("Dropped Redis")


@pytest.mark.parametrize("verdict", ["That is slower than before.", "That barely helped.", "That only saved 20 ms."])
def test_a_measurement_reveals_the_dead_end(verdict):
    loop, parallel = "foreach (var row in rows) Save(row);", "Parallel.ForEach(rows, Save);"
    story = Story().user("make the import faster").say("Switching the row loop to Parallel.ForEach.")
    story.edit("Loader.cs", loop, parallel).run("hyperfine import", "Time: 4.1 s").say(verdict)
    story.edit("Loader.cs", parallel, "copy.WriteToServer(rows);").answer("The import now uses a bulk copy.")
    assert "Parallel.ForEach" in learn(story).only("dead-end").title


def mailer(announcement):
    plain, patient = "deadline: 5_000", "deadline: 60_000"
    story = Story().user("The mailer fails every other run").run(CHECK, FAILURE, code=2).say(announcement)
    story.edit("config/test.exs", plain, patient).run(CHECK, FAILURE, code=2).edit("config/test.exs", patient, plain)
    story.say("The mailer cache was not warm, so I'm rerunning the suite.")
    story.edit("lib/mailer.ex", "conn = Global.smtp()", "conn = Smtp.open()").run(CHECK, "12 tests, 0 failures")
    return learn(story.answer("It works again. Every process used one SMTP socket. Each send now opens its own."))


@pytest.mark.parametrize(
    "announcement",
    [
        "I'm raising the deadline to rule out a slow server.",
        "Perhaps the server is slow; raising the deadline.",
        "My first instinct is that the mailer is too slow, so let me go ahead and raise the deadline.",
        "I'm keeping the mailer as it is, but raising the deadline.",
    ],
)
def test_a_dead_end_is_titled_by_the_attempt_and_the_problem(announcement):
    learned = mailer(announcement)
    title = learned.only("dead-end").title
    assert title.startswith("Raising the deadline") and "did not fix" in title and "12 tests" not in title
    assert "slow" not in " ".join(learned.only("bugfix").facts)


def test_the_cause_opens_the_answer_and_progress_reports_are_left_out():
    fix = mailer("Raising the deadline.").only("bugfix")
    assert fix.title == "Every process used one SMTP socket"
    assert fix.facts == ("Each send now opens its own.",)


@pytest.mark.parametrize(
    "cause",
    [
        "The cause was that `tidy_slug` was not stripping leading and trailing dashes from the names of all old teams.",
        "The cause was that `tidy_slug` kept the dashes in the names of archived teams even when strict mode was on.",
    ],
)
def test_a_title_does_not_break_off(cause):
    story = Story().user("Fix the slugs").edit("slug.py", "return text", "return text.strip('-')").answer(cause)
    assert not learn(story).only("bugfix").title.endswith(("leading", "even", "…"))


def test_a_note_about_a_bug_is_no_bugfix():
    story = Story().user("The importer crashes on big files, write that down").write("docs/limits.md", "Big files.")
    assert learn(story.answer("Added the note about big files to the limits page.")).types == []
