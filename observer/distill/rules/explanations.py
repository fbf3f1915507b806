"""Finds the words that were written to explain: a statement of cause, a commit message, a plan's motive."""

import re
from itertools import pairwise, takewhile

from observer.distill.citations import is_inside
from observer.distill.note import Explanation
from observer.distill.rules import english, prose
from observer.records.command_line import Step, steps
from observer.records.events import QUOTED, Event

MAX_WHY = 520
MAX_FACT = 280
MAX_DRAFT = 3000
MIN_CAUSE = 60  # bytes
MIN_BODY = 70

_HEREDOC = re.compile(r"<<-? ?['\"\\]?(\w+)['\"]?[^\n]*\n(.*?)(?:\n\s*\1\b|\Z)", re.S)
_WRITES = re.compile(r"\bgit (?:-[cC] \S+ )*commit\b|\bgh pr create\b")
_DRAFTS = re.compile(r"\bcat\b.*> ?\S*(?:tmp|body|msg|message)", re.I)


def stated_cause(message: Event, *, final: bool, proved: bool, checked: bool) -> Explanation | None:
    """After a `proved` fix or `checked` edits, the answer need not call it the cause: "X was cached, so Y" will do."""
    sections = prose.sections(english.PLACE.sub("", message.text))
    found = [
        [sentence[cause.end() :] if cause else sentence, *section[at + 1 :]]
        for heading, section in sections
        for at, sentence in enumerate(section)
        if (cause := english.CAUSE.search(sentence)) or (at == 0 and english.CAUSE_HEADING.match(heading))
        if not english.UNSURE.search(sentence)
    ]
    # The first sentence may only point the way: "The bug is on line 135."
    found += [passage[1:] for passage in found if english.LEANS.match(passage[0])]
    called = found[::-1]  # the last is the deepest: "Problem", then "Root cause"
    said = [sentence for _, section in sections for sentence in section]
    if final and (proved or checked):
        faults = (at for at, each in enumerate(said) if _tells_of_the_fault(each))
        found += [said[at:] for at in faults if proved or english.PAST.search(said[at])]
    # A title that has to be cut short is still better than losing a cause that was called one, and mended.
    for passage, may_cut in [
        *((each, proved) for each in found),
        *((each, True) for each in called if final and checked),
    ]:
        first, *rest = [sentence for sentence in passage if sentence] or [""]
        rest = list(takewhile(_goes_on, rest))
        title = prose.fitted(first) if may_cut else prose.title(first)
        why = prose.joined([prose.capitalised(first), *takewhile(lambda each: not _is_remedy(each), rest)], MAX_WHY)
        if not title or first.endswith((":", "：")) or not _goes_on(first) or english.LEANS.search(title):
            continue
        if _is_remedy(title) or not (proved or _stands_alone(title, why)):
            continue
        later = said[said.index(rest[0]) :] if rest else said
        remedies = [*filter(_is_remedy, later), *(s[0] for heading, s in sections if s and _is_remedy(heading))]
        facts = [prose.shorten(each, MAX_FACT) for each in remedies if each not in why and _goes_on(each)]
        facts = [fact for fact in facts if not fact.endswith(":")]
        return Explanation(message.uid, message.at, title, why, tuple(facts[:1]), final)
    return None


def planned(plan: Event) -> Explanation | None:
    """A plan's heading, and the section that says why it is needed, if that gives a reason."""
    sections = prose.sections(re.sub(rf"(?m)^{QUOTED}", "", plan.text))
    title = english.LABEL.sub("", next((heading for heading, _ in sections if heading), ""))
    if len(title.encode(errors="replace")) < prose.MIN_TITLE - 8 or english.CHORE.search(title):
        return None
    return _with_reason(plan, title, _motive(sections), is_paragraph=True)


def drafted(call: Event) -> str:
    """Text that a call puts in a file, if a later command could take that for its message."""
    if (document := _HEREDOC.search(call.input)) and _DRAFTS.search(call.input[: document.start(2)]):
        return document[2][:MAX_DRAFT]
    return next((each.added[:MAX_DRAFT] for each in call.edits if each.whole_file and not is_inside(each.path)), "")


def written(call: Event, draft: str) -> list[Explanation]:
    """The commit messages and pull request descriptions in a command that give a reason."""
    if not any(_subcommand(step) for step in steps(call.input)):
        return []
    starts = [match.start() for match in _WRITES.finditer(_HEREDOC.sub(lambda doc: "x" * len(doc[0]), call.input))]
    parts = (call.input[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False))
    return [found for part in parts if (found := _explained(call, _message(part, draft)))]


def commits(command: str) -> bool:
    return any(_subcommand(step) == "commit" for step in steps(command))


def _subcommand(step: Step) -> str:
    """Whatever wraps git or gh."""
    writes = _WRITES.search(" ".join(word if " " not in word else "x" for word in step.words[:8]))
    return writes[0].rpartition(" ")[2] if writes else ""


def _message(command: str, draft: str) -> str:
    words = next((step.words for step in steps(command)), ())
    values = [
        word
        for option, word in pairwise(words)
        if re.fullmatch(r"-[a-z]*m|--message|--title|--body|-[tb]", option) and not word.startswith("$(")
    ]
    document = _HEREDOC.search(command)
    if document and (len(values) < 2) and re.search(r"(?:\$\(cat|-F ?-|file[ =]-) *$", command[: document.start()]):
        values.append(document[2])
    elif {"-F", "--file", "--body-file"} & set(words):
        values.append(draft)
    return "\n\n".join(values).replace("\\n\\n", "\n\n").replace("\\n-", "\n-")


def _explained(call: Event, message: str) -> Explanation | None:
    text, cut, _ = message.strip().partition("\n[...]")
    subject, _, body = text.partition("\n")
    body = prose.unwrapped(body)
    said = _motive(prose.sections(body)) or prose.sentences(body)[: -1 if cut else None]
    if english.CHORE.search(subject):
        return None
    return _with_reason(call, subject, said, is_paragraph=not re.match(r"\s*(?:#.*\s+)?[-*•]", body))


def _motive(sections: list[tuple[str, list[str]]]) -> list[str]:
    return [each for heading, section in sections if english.MOTIVE_HEADING.match(heading) for each in section]


def _with_reason(event: Event, title: str, said: list[str], *, is_paragraph: bool) -> Explanation | None:
    reasons = [at for at, each in enumerate(said) if english.REASON.search(each) or english.DESCRIBES.match(each)]
    reasons = [at for at in reasons if not english.UNSURE.search(said[at])]
    if is_paragraph and not english.COMMON.search(" ".join(said)):
        reasons = [0]  # in another language, a paragraph is taken to explain, and a list to be a change log
    elif is_paragraph and not reasons and len(said) > 1 and english.PURPOSE.search(" ".join(said[:2])):
        reasons = [0]
    if not (said and reasons):
        return None
    if len(" ".join(said[: reasons[0] + 1])) > MAX_WHY + MAX_FACT:
        said = [said[0], *said[max(reasons[0], 1) :]]  # the first says what it is all about
    why = prose.joined(said, MAX_WHY)
    if len(why.encode(errors="replace")) < MIN_BODY:
        return None
    rest = prose.joined((each for each in said if each[:40] not in why and not each.endswith(":")), MAX_FACT)
    return Explanation(event.uid, event.at, prose.fitted(title), why, (rest,) if rest else (), final=True)


def _stands_alone(title: str, why: str) -> bool:
    is_enough = len(why.encode(errors="replace")) >= MIN_CAUSE and len(title.encode()) >= prose.MIN_TITLE
    is_specific = prose.names(why) or english.CONSEQUENCE.search(why)
    is_fault = english.AMISS.search(why) or english.CONSEQUENCE.search(why) or not english.COMMON.search(why)
    return is_enough and bool(is_specific and is_fault) and not english.SLIP.search(title)


def _tells_of_the_fault(sentence: str) -> bool:
    return bool(english.CONSEQUENCE.search(sentence)) and not (_is_remedy(sentence) or english.LEANS.match(sentence))


def _goes_on(sentence: str) -> bool:
    return not any(each.search(sentence) for each in (english.NEXT_STEP, english.UNSURE, english.STATUS))


def _is_remedy(sentence: str) -> bool:
    return bool(english.REMEDY.search(sentence))
