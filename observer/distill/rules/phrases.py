"""How agents say things in English: a cause, a change, a verdict on an attempt, or nothing much.

These only choose among sentences. In another language none matches, and the rules go by edits, checks and undos alone.
"""

import re
from functools import lru_cache


def pattern(source: str) -> re.Pattern[str]:
    """Ignores case and line breaks, so that long alternations can be laid out. An apostrophe matches both kinds."""
    return re.compile(_joined(source), re.I)


class Phrase:
    """A `pattern` to search sentences for. It runs on their lower case, which is several times faster than `re.I`.

    So it is written in lower case, and a match has the sentence's offsets but not its capitals.
    """

    def __init__(self, source: str) -> None:
        search = re.compile(_joined(source)).search
        # Several rules ask the same of one sentence. "İ" is the only letter whose lower case is longer.
        self.search = lru_cache(maxsize=64)(lambda sentence: search(sentence.replace("İ", "i").lower()))


def _joined(source: str) -> str:
    return re.sub(r"\s*\n\s*", "", source).replace("'", "['’]")


# Verbs of change, as they are written after "to".
_VERBS = re.findall(
    r"\w+",
    """add adjust allow apply avoid build bump cache call cast change clear clone compress configure convert copy
    create decrease defer delay delete disable downgrade drop enable ensure escape exclude expose extend extract
    filter fix flush force give guard handle implement increase inject inline insert introduce keep lower
    make mark memoize merge migrate mock modify mount move override pass patch pin point prevent put raise reduce
    refactor register relax remove rename reorder replace restore restructure retry return reuse rewrite set
    simplify skip split store strip stub swap switch tighten turn update upgrade use widen wire wrap write""",
)
_DOUBLED = {"defer", "drop", "pin", "put", "set", "skip", "split", "strip", "stub", "swap", "wrap"}
_IRREGULAR = {"build": "built", "give": "gave", "keep": "kept", "make": "made", "rewrite": "rewrote", "write": "wrote"}


def _stem(verb: str) -> str:
    return verb + verb[-1] if verb in _DOUBLED else verb.removesuffix("e")


def _past(verb: str) -> str:
    if verb in ("put", "set", "split"):
        return verb
    return _IRREGULAR.get(verb) or re.sub("(?<!a)y$", "i", _stem(verb)) + "ed"


GERUNDS = {form: _stem(verb) + "ing" for verb in _VERBS for form in (verb, _past(verb), _stem(verb) + "ing")}
_DO = "|".join(_VERBS)
_DID = "|".join(map(_past, _VERBS))
_DOING = "|".join(sorted(set(GERUNDS.values())))
_NOT = r"(?:n't| not| never)"

INTERJECTION = pattern(r"""
    ^(?:(?:perfect|great|excellent|good(?: news| catch(?:es)?| call| point| idea)?|nice|done|all done|fixed|ok(?:ay)?|
    ah+a?|oh|hmm+|wait|yes|yep|yeah|right|sure|agreed|correct|confirmed|interesting|actually|got it|i see|understood|
    found (?:it|the \w+)|you're (?:absolutely )?right|that's (?:it|the \w+)|all green|so|also|however|but|
    (?:now )?i (?:can )?(?:see|understand|found) the (?:\w+ )?(?:issue|problem|bug|cause)(?: now)?|
    now i see(?: it)?)
    (?:\s*[,.!:]+\s*|\s+[—–-]\s+|$))+
""")
NARRATION = pattern(r"""
    ^(?:(?:now|next|first|then|finally),? )?(?:let me|let's|i'll|i will|i'm going to|i (?:also )?need to|i should|
    i want to|i'm (?:now |also )?(?:re-?)?(?:check|look|read|runn|verify|inspect|search|test|formatt|trac|
    confirm)ing)\b|^now (?!\w+s\b)|^(?:checking|looking|running|reading)\b
""")
CHATTER = Phrase(r"""
    \b(?=\w)(?:summary\b.*:$|(?:let me know|want me to|if you(?:'d)? (?:want|like)|feel free)\b|
    (?:tests?|suites?|checks?|lint(?:ing)?|build|cases|ci)\b[^.]{0,50}\b(?:pass(?:e[sd]|ing)?|green|clean|
    succeed(?:s|ed))\b|when(?:ever)? you(?:'re| are)? (?:want|ready)|
    (?:been|is|was|are) (?:successfully )?(?:saved|committed|pushed|verified|tested|cleaned up)\b|
    saved (?:to|in|as|the)\b|(?:check|job|run|ci)s?`? (?:is|are) still (?!fail)|
    (?:remains?|is|are) (?:still )?(?:pending|running|queued)\b|committed (?:locally|as|on)\b|backwards?[ -]compatib)|
    \?$|
    ^(?:here(?:'s| is| are)\b|(?:re-?)?(?:verif|rebuild |test(?:ed|ing)|ran\b|committed|pushed|amended|please\b|try\b|
    you(?:'ll| can| may| should))|i(?:'ve| have)? (?:also )?(?:verified|ran|tested|committed|pushed|confirmed|
    checked)\b|clean (?:status|working)|the (?:\w+ )?(?:fix|patch|change|solution) (?:is|looks|works)(?: now)? (?:\w+ )?
    (?:complete|ready|correct|working|minimal|good|in place)|the fix works|
    all (?:\w+ ){1,3}(?:implemented|verified|fixed)\b|you're right|
    there are \w+ (?:\w+ )?(?:bugs|issues|problems)|(?:fixed|done) and \w+\W*$|
    (?:this|that|it) (?:is|looks) (?:exactly|correct|good|right|expected)|
    (?:the (?:fix|change|solution) (?:is|was) |is )(?:simple|minimal|small|clean|safe)|(?:files?|location)\b.{0,12}:|
    (?:modified |updated |in )?`?[\w/.-]+\.\w+`?(?: \([^)]*\))?\W*$)
""")
NAMES_CAUSE = Phrase(r"""
    \b(?:root cause|(?:the|real|actual) (?:cause|culprit|reason)|caused by|
    the (?:\w+ )?(?:issue|problem|bug|failure|error) (?:is|was|occur(?:s|red)|comes?|came|happen(?:s|ed))\b|
    (?:fail(?:s|ed|ing|ures?)|broke|breaks|crash(?:es|ed)|happen(?:s|ed))\b[^.]{0,60}\b(?:because|due to)|
    turn(?:s|ed) out)
""")
EXPLAINS = Phrase(
    r"\b(?:because|due to|caus(?:es|ed|ing)|which (?:means|meant|is why)|that's why|led to|leads to)\b|, so\b"
)
FAULT = Phrase(rf"""
    \b(?:(?:does|did|was|is|were|are|could|ca|wo){_NOT}|never|incorrectly|wrong(?:ly)?|missing|stale|
    without|instead of|only|always|too \w+|twice|fail(?:s|ed)|ignor(?:es|ed)|lack(?:s|ed)|leak\w*|race)\b
""")
HEDGE = Phrase(r"""
    \b(?:maybe|perhaps|might|may|could be|probably|possibly|i (?:suspect|think|guess|wonder)|seems?|whether|
    my (?:\w+ )?(?:guess|hunch|instinct|theory|hypothesis) is)\b
""")
SUCCEEDS = Phrase(r"""
    \b(?:(?:works?|working|builds?|compiles?|pass(?:es)?|green) (?:again|now)|(?:is|are) (?:now )?(?:fixed|resolved))\b
""")
CHANGED = Phrase(rf"""
    ^(?:i(?:'ve| have)? )?(?:also |successfully |now )?(?:{_DID})\b|\b(?:now|no longer) (?!i\b|let\b|that\b)\w+|
    ^the (?:\w+ )?(?:fix|solution|change)\b|^i'm (?:now |also )?(?:{_DOING})\b|^(?:{_DOING})\b
""")
CHOICE = Phrase(r"""
    \b(?:instead|rather than|in favou?r of|by default|trade-?off|on purpose|deliberately|chose|decided|lean towards?|
    recommend)\b
""")
DECIDES = Phrase(r"\b(?:i|we)(?:'ve| have)? (?:chose|chosen|decided|opted|picked|went with|settled on)\b")
CLAIMS_FIX = Phrase(r"\b(?:fix(?:ed|es)|the fix|resolved|root cause)\b")
LEFT_OPEN = Phrase(r"""
    \b(?:still (?:needs?|fail(?:s|ing)|to do|open|broken)|not yet|remains? (?:to|open|unfixed)|todo|
    left (?:to do|for later)|i (?:have|did|could)(?:n't| not) (?:yet )?(?:run|test|push|fix|verif|find|finish|implement|
    reproduc|get)\w*|(?:was|am) (?:not |un)able to)\b
""")

# What the agent is about to do: the group is the thing itself.
INTENT = Phrase(rf"""
    \b(?:try(?:ing)?|attempt(?:ing)?) (?:to |with )?(?!again\b|it\b|that\b|this\b)(.+)|
    \b(?:let me|let's|i'll|i will|going to|need to|should|fix is to|fix:) (?:now |also |just |first |go ahead and )?
    ((?:{_DO})\b.+)|
    (?:\bi'm (?:now |also )?|; )((?:{_DOING})\b.+)|[:,] (?:so )?i ((?:{_DID})\b.+)|
    ^(?:now,? |next,? |i(?:'ve| have)? )?(?:also )?((?:{_DO}|{_DOING}|{_DID})\b.+)
""")
VAGUE = pattern(r"""
    ^\w+(?: (?:a|an|the|this|that|it|these|those|both|all|my|our|some|up|now|again|more|different|another|new|simpler|
    better|other|proper(?:ly)?|correct(?:ly)?|fix(?:es)?|changes?|issues?|bugs?|problems?|approach|way|code|file|
    solution|something|else|tests?|implementation|logic|your|previous|last|in|to|at|for|right|location|place|locations|
    method|function|original|same|first|two|three|`?[\w/.-]+\.[a-z]{1,4}`?))*\W*$
""")

# An attempt is no good.
VERDICT = Phrase(rf"""
    \b(?:(?:does|did|do|is|was|wo|would|will){_NOT} (?:\w+ly |seem to |going to )?
    (?:help|work|fix|solve|resolve|catch|chang(?:e|ing) anything|make (?:a|any) difference|tak(?:e|ing) effect)(?:ing)?|
    no change\b(?! (?:is|was|needed|to|in))|(?:no|any) (?:effect|difference|improvement|luck|joy|dice)|
    (?:do|does|did|changed) nothing|nothing changed|(?:barely|hardly) (?:any|help|chang|mov|improv)\w*|
    only (?:saved|gained|shaved)|(?:is|was|got) (?:\w+ )?(?:slower|worse)|no (?:faster|better)|
    (?:made|makes) (?:it|things) (?:worse|slower)|did(?:n't| not) (?:do anything|actually \w+)|a no-op|
    failed to (?:help|fix)|side effect|
    still (?:resolv|fail|time|hang|crash|break|broken|flak|happen|get|see|the same|not|is{_NOT}|does{_NOT})\w*|
    (?:same|identical) (?:error|failure|result|way|problem|crash)|keeps? (?:getting|failing|being)|
    (?:was|is) (?:in )?(?:the |a )?(?:wrong|bad|mistake|dead end|red herring)|(?:is|was|are|were){_NOT} (?:a |the )?
    (?:good|right|reliable|enough|sufficient|viable|cause|problem|culprit|\w+able)|
    too (?:broad|narrow|aggressive|strict|lax|loose|slow|simplistic|naive|invasive|restrictive|permissive|generous|
    complex|fragile|brittle|expensive|heavy)|
    (?:my|this|that|the) (?:\w+ )?(?:change|fix|approach|edit|patch) (?:\w+ )?(?:broke|breaks|introduce[sd]|
    caus(?:es|ed|ing))|(?:that|this|it) (?:broke|breaks))\b
""")
UNWANTED = Phrase(r"""
    (?:\b(?:(?:do|does|wo)(?:n't| not) (?:\w+ly )?(?:need|want)|no (?:need|use|point)|
    unnecessary|overkill|pointless|useless|already (?:have|built))|
    n(?:(?<!\wn)ot|'t) (?:\w+ly )?(?:needed|necessary|required|wanted|useful))\b
""")
GIVES_UP = Phrase(r"""
    \b(?:revert(?:ing|ed)?|undo(?:ing)?|undid|roll(?:ing|ed)? (?:\w+ )?back|back(?:ing|ed)? (?:\w+ )?out|abandon\w*|
    (?:different|another|better|simpler|alternative) (?:approach|way|strategy|solution|fix)|reconsider|rethink|
    (?:remov|dropp)ing (?:it|that|this)|i'm (?:switching|moving|replacing))\b
""")
_SUPPOSES = pattern(
    r"\b(?:if|whether|in case|unless|(?:to|me) (?:ensure|make sure|verify|check|confirm|see|understand))\b[^,;]*$"
)
OWN_WORK = Phrase(r"\bmy (?:\w+ ){0,2}(?:fix|change|approach|edit|patch|attempt|test|check|implementation)\b")
BLAMES_TEST = Phrase(
    r"\b(?:my|the) (?:test|assertion|expectation)(?: \w+)? (?:(?:is|was) (?:wrong|incorrect)|has a bug)"
)
CONCEDES = pattern(
    r"(?:ah+,? |yes,? )?(?:you're (?:\w+ly )?right|good catch|fair point|agreed|my (?:mistake|bad)|sorry)\b"
)
DISPROVES = Phrase(r"""
    \b(?:i was wrong|my (?:\w+ )?(?:guess|theory|hypothesis|assumption|diagnosis|suggestion) was (?:wrong|incorrect|
    off)|red herring|(?:rules|can rule) (?:\w+ )?out|(?:is|was|are|were)(?:n't| not) the (?:cause|culprit))\b
""")
# A command is no good here, and the agent does something else.
UNUSABLE = Phrase(r"""
    \b(?:(?:is|are)(?:n't| not) (?:\w+ly )?(?:\w+[ai]ble|supported|installed|allowed)|unavailable|
    (?:can(?:'t|not)|(?:does|wo)(?:n't| not)) (?:run|work|be used|reach|start) (?:\w+ )?(?:here|in|on|under|
    without|offline)|in (?:this|the) (?:sandbox|environment)|blocked by|
    (?:comes?|coming) from the (?:\w+ ){0,3}(?:sandbox|environment|network|proxy|cache|toolchain))\b
""")
TURNS_TO = Phrase(r"""
    \binstead\b|\bfall(?:ing)? back\b|\bwork(?:ing)? ?around\b|\bdirectly\b|
    \b(?:i'm|i'll|i will) (?:switch|mov|us|chang)|\b(?:outside|without) the sandbox\b
""")
LOSS = Phrase(r"""
    \b(?:(?:changes|work|edits|fixes) (?:are|is|were|was|got|have been) (?:all )?(?:gone|lost|wiped)|
    (?:wip|discard|los|destroy|clobber|reset|revert|overwr)\w* (?:out )?(?:all |also )?(?:of )?(?:my|the|our)
    \s(?:\w+ )?(?:uncommitted|unstaged))\b
""")
EXCUSE = Phrase(r"""
    \b(?:typo|misspel\w+|syntax error|indentation|temporar(?:il)?y|
    debug(?:ging)? (?:output|print|log|code|statement|line)\w*|
    (?:add|some|the|remove) debug\w*|by (?:accident|mistake)|accidentally|wrong (?:file|place|directory)|
    clean(?:ing)? ?up|(?:fails?|failed|failing|passes) (?:without|before) (?:the|my|this|our)|pre-?existing|
    fault.inject\w*|mutation test\w*|
    (?:verify|confirm|prove|check|make sure|show|see)\b[^.]{0,60}\b(?:fails?|catch(?:es)?|
    goes red|original))\b
""")


def asserts(phrase: Phrase, sentence: str) -> bool:
    """Whether the sentence says so, and does not just ask or suppose it ("let me see if it still fails")."""
    match = phrase.search(sentence)
    return match is not None and not sentence.endswith("?") and not _SUPPOSES.search(sentence, 0, match.start())


def without_interjection(sentence: str) -> str:
    return sentence[match.end() :] if (match := INTERJECTION.match(sentence)) else sentence
