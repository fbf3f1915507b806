"""Decides what the model's reply means for the observations that rules already made of the same events.

An observation with matching evidence is revised and keeps its identity. A rule-made one that the model passed over is
withdrawn, unless a failure proves it. So a weak model leaves what the rules wrote.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from observer.distill.model.grounding import ground, invents
from observer.distill.model.reply import Claim, Malformed, read_claims, read_recap
from observer.distill.model.request import Excerpt
from observer.distill.model.sense import Sense, count_slips
from observer.records.codec import Json
from observer.records.observations import Draft, Ending, Observation, ObservationType, Source
from observer.records.sessions import Recap
from observer.records.terms import terms

EDIT_WEIGHT = 3  # many observations cite the same prompt or failing check, but an edit tells them apart
MIN_LIKENESS = 0.35
# Of its words; the model has not seen its earlier observation, and must not overwrite it with another.
MIN_REWORDING = 0.6
MAX_CUES = 24


@dataclass(frozen=True, slots=True)
class Finding:
    draft: Draft
    revises: Observation | None
    replaces: tuple[Observation, ...]  # the model's own earlier observations, which this one disproves or completes


@dataclass(frozen=True, slots=True)
class CheckedReply:
    findings: list[Finding]
    passed_over: list[Observation]  # rule-made, open, and free to be withdrawn
    recap: Recap | None


def check_reply(reply: Json, instructions: str, excerpt: Excerpt, existing: Sequence[Observation]) -> CheckedReply:
    """`existing` are the session's observations. Raises Malformed."""
    sense = Sense(instructions, excerpt.text)
    stated, complete = read_claims(reply, len(excerpt.events))
    sound = [claim for claim in stated if not sense.is_garbled(claim.title, claim.why)]
    if len(stated) > 2 * len(sound):
        raise Malformed("its lessons repeat themselves or the prompt, or are not about the session")
    stated_recap = read_recap(reply)
    slips = count_slips(stated, stated_recap, excerpt)
    claims = list({(claim.type, claim.title.lower()): claim for claim in sound}.values())
    shown = {event.uid for event in excerpt.events}
    candidates = [known for known in existing if shown.intersection(known.evidence)]
    matches = _match(claims, excerpt, candidates)
    findings, confirmed = [], set()
    for index, claim in enumerate(claims):
        known = matches.get(index)
        was_fix = known is not None and known.type is ObservationType.BUGFIX
        if known and was_fix and claim.type is known.type and _taken_back_by_rules(known):
            continue  # they have read on, and saw it fail again
        earlier = known is not None and was_fix and not shown.issuperset(known.evidence)
        if not sense.is_copied(claim.title, claim.why) and (draft := ground(claim, excerpt, edited_earlier=earlier)):
            replaced = (listed for place, listed in enumerate(excerpt.observations) if place in claim.replaces)
            findings.append(Finding(draft, known, tuple(replaced)))
        if known:  # also where the model's wording was refused: it did not say that there is nothing
            confirmed.add(known.uid)
    recap = _sound_recap(stated_recap, sense, excerpt)
    # Silence counts only from a model that showed, in words of its own, that it understood. And a part of the reply
    # that could not be read may have been about any observation.
    flawless = complete and len(sound) == len(stated) and not slips
    understood = flawless and recap is not None and bool(recap.done or recap.left_open)
    passed_over = [known for known in candidates if understood and known.uid not in confirmed and _is_a_guess(known)]
    return CheckedReply(findings, passed_over, recap)


def _sound_recap(recap: Recap | None, sense: Sense, excerpt: Excerpt) -> Recap | None:
    if recap is None or not (recap.done or recap.left_open or recap.next_step):  # the rules' record says more
        return None
    parts = (recap.goal, *recap.done, *recap.left_open, recap.next_step)
    if sense.is_garbled(*parts) or (sense.is_copied(*parts) and not excerpt.has_recap):
        return None
    return recap.reworded(lambda text: "" if invents(text, excerpt) else text)


def inherit(draft: Draft, known: Observation) -> Draft:
    """Rules follow a session from its start, so their grounds are kept."""
    return replace(
        draft,
        why=draft.why or known.why,
        tried=draft.tried or (known.tried if known.type is draft.type else ()),
        files=tuple(dict.fromkeys(draft.files + known.files)),
        valid_from=known.valid_from,
        symptom=known.symptom or draft.symptom,
        cues=tuple(dict.fromkeys(draft.cues + known.cues))[:MAX_CUES],
        signatures=tuple(dict.fromkeys(known.signatures + draft.signatures)),
        citations=known.citations or draft.citations,
        commit=known.commit,
        undone=known.undone or draft.undone,
        backing=known.backing or draft.backing,
    )


def _match(claims: Sequence[Claim], excerpt: Excerpt, candidates: Sequence[Observation]) -> dict[int, Observation]:
    """One to one, the likeliest pairs first."""
    citing = Counter(uid for known in candidates for uid in known.evidence)
    weights = {e.uid: (EDIT_WEIGHT if e.edits else 1) / max(citing[e.uid], 1) for e in excerpt.events}
    pairs = []
    for index, claim in enumerate(claims):
        cited = {excerpt.events[position].uid for position in claim.evidence}
        words = set(terms(" ".join((claim.title, claim.why, *claim.facts))))
        for place, known in enumerate(candidates):
            theirs = weights.keys() & known.evidence
            if not cited & theirs or not _may_revise(claim.type, known.type):
                continue
            shared = sum(weights[uid] for uid in sorted(cited & theirs))
            evidence = shared / min(sum(weights[uid] for uid in sorted(side)) for side in (cited, theirs))
            wording = len(words & set(terms(known.text))) / max(len(words), 1)
            if known.source is Source.MODEL and not known.closure and wording < MIN_REWORDING:
                continue
            if (likeness := (2 * evidence + wording) / 3) >= MIN_LIKENESS:
                pairs.append((-likeness - 0.25 * (claim.type is known.type), index, place))
    matches: dict[int, int] = {}
    for _, index, place in sorted(pairs):
        if index not in matches and place not in matches.values():
            matches[index] = place
    return {index: candidates[place] for index, place in matches.items()}


def _may_revise(new: ObservationType, old: ObservationType) -> bool:
    """A dead end and the fix that followed it share most of their evidence, and must never trade places."""
    return new is old or not {new, old} & {ObservationType.DEAD_END, ObservationType.PREFERENCE}


def _taken_back_by_rules(known: Observation) -> bool:
    closure = known.closure
    return closure is not None and closure.ending is Ending.WITHDRAWN and closure.source is Source.RULES


def _is_a_guess(known: Observation) -> bool:
    proven = known.type is ObservationType.PREFERENCE or (known.signatures and (known.why or known.undone))
    return known.source is Source.RULES and not (proven or known.pinned or known.closure)
