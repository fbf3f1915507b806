"""Suspects, from words alone, that a later statement ends an earlier one. A suspicion closes nothing: it is a question.

Only what a person or an agent said outright counts. In a distiller's prose, words of change mean too many things.
"""

import functools
import re
from dataclasses import dataclass

from observer.records.observations import Observation, ObservationType, Source
from observer.records.terms import terms
from observer.store.writer import is_untrusted

CHOICES = (ObservationType.DECISION, ObservationType.PREFERENCE)
STANDING = (*CHOICES, ObservationType.DISCOVERY)  # what says how things are, rather than what happened
SIMILAR = 0.55

_CHANGE = re.compile(
    r"\b(?:(?:mov|switch|migrat|chang|revert)(?:e|ed|ing)?\b.{0,40}\b(?:to|off|from)|replac(?:ed|ing)|no longer"
    r"|any ?more|stop(?:ped)? using|dropped|ditched|abandoned|swapped|gave up on|from (?:now|here) on|went back"
    r"|now (?:uses?|runs?|deploys?|hosts?|on)|(?:on|to|with|uses?|using) \S+ now)\b",
    re.IGNORECASE,
)
_LEFT = re.compile(
    r"\b(?:(?:mov|switch|migrat)\w+ (?:\w+ ){0,3}?(?:from|off(?: of)?)|replac(?:e|ed|ing)|instead of|rather than"
    r"|dropped|ditched|abandoned|swapped(?: out)?|gave up on"
    r"|(?:no longer|never|don['’]t|do not) (?:use|support|deploy (?:on|to))s?|stop(?:ped)? using|(?<=, )not)"
    r" (?:the |our |an? )?`?([\w.+#@/-]+)",
    re.IGNORECASE,
)
_CHOSEN = re.compile(
    r"\b(?:to|with|uses?|using|now on|on(?= \S+ now\b)) (?:the |our |an? )?`?([\w.+#@/-]+)", re.IGNORECASE
)
_NEGATION = re.compile(r"\b(?:never|not|no|avoid|stop|hate|dislike)\b|n['’]t\b", re.IGNORECASE)
_NAME = re.compile(r"(?<=\w )[A-Z][\w.+#-]*\w|(?<=`)[^`\s]+(?=`)")
_GENERIC = frozenset(terms("always never use using prefer decided chose moved switched replaced instead project repo"))
# Tools of which a project usually has one. Two decisions about one of these needs may share no word at all.
_ALTERNATIVES = (
    "vercel netlify heroku railway render fly.io cloudflare digitalocean hetzner aws gcp azure",
    "postgres postgresql mysql mariadb sqlite mongodb dynamodb cockroachdb firestore",
    "npm yarn pnpm bun",
    "pip poetry pipenv uv pdm conda",
    "jest vitest mocha jasmine",
    "pytest unittest",
    "cypress playwright selenium puppeteer",
    "webpack vite rollup esbuild parcel rspack",
    "react vue svelte angular",
    "django flask fastapi",
    "prisma drizzle typeorm sequelize",
    "jenkins circleci travis buildkite",
    "kafka rabbitmq sqs nats",
    "redis memcached valkey",
    "maven gradle bazel",
    "terraform pulumi cloudformation opentofu",
    "tabs spaces",
)
_NEED_OF = {tool: need for need, tools in enumerate(_ALTERNATIVES) for tool in tools.split()}
_TOOL = re.compile(rf"\b(?:{'|'.join(map(re.escape, _NEED_OF))})\b")
_ALSO_WORDS = frozenset(["render"])  # these count only where they are written as names


@dataclass(frozen=True, slots=True)
class _Claim:
    subject: frozenset[str]  # the terms of its title, less those that any decision has
    mentioned: frozenset[str]
    names: frozenset[str]  # proper names and code in its title
    left: frozenset[str]  # what it turns away from
    chosen: frozenset[str]  # what it turns to
    tools: frozenset[str]  # the alternatives that it names and keeps
    is_change: bool
    is_negative: bool

    @property
    def gist(self) -> tuple[object, ...]:
        return self.subject, self.left, self.is_negative


def is_stated(observation: Observation) -> bool:
    """A note, or a choice that the rules took word for word from a prompt."""
    if observation.source is Source.RULES:
        return observation.type in CHOICES and not (observation.files or observation.commit)
    return observation.source.outranks(Source.MODEL) or observation.type is ObservationType.PREFERENCE


def in_order(one: Observation, other: Observation) -> tuple[Observation, Observation]:
    """By event time, whichever was learned first."""
    return (one, other) if (one.valid_from, one.id) < (other.valid_from, other.id) else (other, one)


def may_overrule(earlier: Observation, later: Observation) -> bool:
    return (
        earlier.project_id == later.project_id
        and earlier.valid_from < later.valid_from
        and (earlier.closure is None or earlier.closure.valid_to > later.valid_from)
        and (is_untrusted(earlier) or not is_untrusted(later))
    )


def is_suspected(earlier: Observation, later: Observation, similarity: float = 0.0) -> bool:
    if not (earlier.type in STANDING and is_stated(earlier) and is_stated(later) and may_overrule(earlier, later)):
        return False
    old, new = _claim(earlier), _claim(later)
    if old.gist == new.gist:
        return False
    if (new.left - old.left) & old.subject:
        return True
    is_other_tool = any(_NEED_OF[a] == _NEED_OF[b] for a in old.tools - new.tools for b in new.tools - old.tools)
    if is_other_tool and new.is_change:
        return True
    shared, differing = old.subject & new.subject, old.subject ^ new.subject
    if is_other_tool:  # without a word of change, two tools may simply serve two purposes
        return len(differing) <= 2 + len(shared)
    if new.is_change and (similarity >= SIMILAR or (old.names - old.left) & (new.mentioned - new.chosen)):
        return True
    about = old.subject - old.names
    if new.is_change and old.names and about and about <= new.subject and (new.chosen & new.names) - old.names:
        return True  # the same need, met by another name
    if not differing:
        return bool(shared)
    is_other_value = len(old.subject - shared) == len(new.subject - shared) == 1
    return is_other_value and (bool(shared - new.chosen) if new.is_change else len(shared) >= 2)


def announces_a_change(earlier: Observation, later: Observation) -> bool:
    """Whether one choice follows another with a word of change, whatever the two are about."""
    are_choices = all(o.type in CHOICES or is_stated(o) for o in (earlier, later))
    return are_choices and earlier.type in STANDING and _claim(later).is_change


def say_the_same(one: Observation, other: Observation) -> bool:
    """For preferences, which people repeat in slightly other words."""
    return bool(_claim(one).subject) and _claim(one).gist == _claim(other).gist


def _claim(observation: Observation) -> _Claim:
    return _read(
        observation.title, "\n".join((observation.why, *observation.facts)) if observation.type in STANDING else ""
    )


@functools.lru_cache(maxsize=2048)
def _read(title: str, rest: str) -> _Claim:
    left = " ".join(_LEFT.findall(title)).lower()
    names = " ".join(_NAME.findall(title))
    tools = frozenset(_TOOL.findall(title.lower())) - _ALSO_WORDS | frozenset(_TOOL.findall(names.lower()))
    return _Claim(
        subject=frozenset(terms(title)) - _GENERIC,
        mentioned=frozenset(terms(f"{title}\n{rest}")),
        names=frozenset(terms(names)),
        left=frozenset(terms(left)) - _GENERIC,
        chosen=frozenset(terms(" ".join(_CHOSEN.findall(title)))),
        tools=tools - frozenset(_TOOL.findall(left)),
        is_change=bool(_CHANGE.search(title)),
        is_negative=bool(_NEGATION.search(title)),
    )
