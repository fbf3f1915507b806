"""Standing instructions and decisions that the user states unmistakably. They come from no other source.

Layout cannot tell typed words from pasted ones, so a prompt that is long, or shows any sign of holding another's
words, gives nothing.
"""

import re

from observer.distill.rules import english, prose
from observer.records import failures
from observer.records.codec import digest
from observer.records.events import Event
from observer.records.observations import Draft, ObservationType

MAX_TYPED = 600
MAX_STATEMENTS = 3  # more is a list from somewhere else

_QUOTED = re.compile(r'```.*?(?:```|\Z)|<(\w[\w-]*)[^<>]*>.*?</\1>|^\s*>[^\n]*|["“«][^"”»]{20,}["”»]', re.S | re.M)


def statements(prompt: Event) -> dict[str, Draft]:
    text = _QUOTED.sub("\n\n", prompt.text).strip()
    is_pasted = len(text) > MAX_TYPED or english.FOREIGN.search(text) or text.startswith("#")
    if prompt.subagent or is_pasted or failures.error_lines(text):
        return {}
    found = {}
    for place, paragraph in enumerate(re.split(r"\n\s*\n", text)):
        said = prose.sentences(paragraph)
        for at, whole in enumerate(said):
            sentence = english.OPENER.sub("", whole)
            # Further down, only words that address the agent are surely not pasted.
            is_typed = not place or sentence != whole or english.ONWARDS.search(sentence)
            if not is_typed or any(map(english.UNSURE.search, said[: at + 1])) or not (kind := _kind(sentence)):
                continue
            title = prose.fitted(sentence)
            beside = [each for each in said[max(at - 1, 0) : at + 2] if each != whole and not _kind(each)]
            reasons = [sentence] * (len(title) < len(sentence.replace("`", "")) - 1)
            reasons += filter(english.GIVES_REASON.search, beside)
            found[f"said:{digest(title.lower())}"] = Draft(
                type=kind, title=title, why=prose.joined(reasons, 400), evidence=(prompt.uid,), valid_from=prompt.at
            )
    return found if len(found) <= MAX_STATEMENTS else {}


def _kind(sentence: str) -> ObservationType | None:
    if len(sentence.split()) < 3 or english.PASSING.search(sentence):
        return None
    if english.INSTRUCTS.search(sentence):
        return ObservationType.PREFERENCE
    return ObservationType.DECISION if english.DECIDES.search(sentence) else None
