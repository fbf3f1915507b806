"""All the wording that the rules recognise. Each pattern has an example and a counter-example, which a test checks.

Events prove fixes, dead ends and traps without any of this. A pattern only picks out words to quote, or keeps the
rules silent.
"""

import re

EXAMPLES: dict[re.Pattern[str], tuple[str, str]] = {}


def _pattern(source: str, *, yes: str, no: str) -> re.Pattern[str]:
    compiled = re.compile(re.sub(r"\n *", "", source).replace("'", "['’]"), re.I)
    EXAMPLES[compiled] = (yes, no)
    return compiled


# Sentences.

COMMON = _pattern(
    r"\b(?:the|and|for|that|this|with|from|was|were|are|is|has|not|but|when|which|to|of|now|it)\b",
    yes="Read the cart",
    no="Warenkorb erst im Effekt lesen",
)
CLAUSE = _pattern(
    r"""\s[—–-]{1,2}\s|—|[;:]\s|[，；：]|\s(?=(?:because|so that|since|even though|which)\b)|
    ,\s(?=(?:so|which|but|and|because|since|while|where|even|then|instead|rather|not|\w+ing)\b)""",
    yes="it was cached, so tests shared it",
    no="red, green or blue",
)
DEPENDENT = _pattern(
    r"^(?:when(?:ever)?|if|after|before|while|since|because|although|even|once|during|with(?:out)?|in|on|for|at)\b",
    yes="When the cart is empty",
    no="Empty carts crash",
)
LEANS = _pattern(
    r"""^(?:it|its|this|that|these|those|they|there|here|both|also|and|but|so|now|then|just|only|still|what|how|
    exactly|actually|clear|two|three|same|in|on|at|with|from|during|not|line|well|twofold|currently|fixed|looking|
    \w+ly \w+ing|warning|their|each|note|some|
    the (?:same|test|issue|problem|bug|code|function|error is|old|(?:\w+ )?fix))\b|^\W\d|^[^\w.`-]|
    \b(?:i|my|me|you|your|above|below|those|lines? \d+|this \w+|step \d|(?=\w*\d)[0-9a-f]{7,})\b|
    ^(?:[這这那它也但而]|所以|另外)|我|你|上面|下面|\bit(?:$| because)""",
    yes="it was never set",
    no="the flag was never set",
)
UNSURE = _pattern(
    r"""\b(?:maybe|perhaps|probably|possibly|(?:un)?likely|might|may|could be|seems?|appears? to|suspect|guess|i think|
    i believe|not sure|hypothetical\w*|suppos\w+|imagine|assum(?:e|ing)|in theory|what if|let's say|whether|
    (?:check|see|verify) if)\b|[?？]\W*$|可能|也[許许]|或[許许]|似乎|大概|[應应][該该]是|[懷怀]疑""",
    yes="The cause might be the cache",
    no="The cause was the cache",
)

# What the agent says.

NEXT_STEP = _pattern(
    r"^(?:(?:now|so|ok),? )?(?:let me|let's|i'll|i will|i need|i should|we need|want me|would you|should i|shall i)\b"
    r"|^(?:[讓让]我|我[來来先]|接下[來来]|要我|[現现]在)",
    yes="Let me check the caller.",
    no="The caller passes None.",
)
CAUSE = _pattern(
    r"""(?:^|[.!:,—–-] ?|\b(?:so|and|but) )(?:here's |(?:i )?(?:found|see) )?(?:the )?
    (?:(?:real|actual|root|underlying|core) )*(?:cause|culprit|problem|issue|bug)(?: here)?
    (?: (?:is|was|turned out to be)(?: clear(?: now)?[.:]?)?(?: that\b|:|(?= )|$)|:| [—–-] |[.!]$)\s*|^found it[.!:]\s*|
    ^the (?:\w+ )?(?:failure|breakage|regression|crash|bug) (?:was caused by|happened because) |
    (?:根因|根本原因|原因)(?:是|は|[:：])\s*|\b(?:ursache(?: war| ist|:)|la causa (?:era|es|fue)(?: que)?|
    la cause (?:était|est)(?: que)?|причина(?: в том, что|:))[,:]?\s*""",
    yes="The root cause was that prices were floats.",
    no="Let me find the root cause of this.",
)
CAUSE_HEADING = _pattern(
    r"""^(?:the )?(?:(?:root |actual |real )?(?:cause|problem|issue|bug)(?: found| analysis)?|what was wrong|
    根因|根本原因)$""",
    yes="Root cause",
    no="Issue 2",
)
MOTIVE_HEADING = _pattern(
    r"^(?:the )?(?:context|background|problem|motivation|why|root cause|背景|問題|问题)\b", yes="Context", no="Steps"
)
LABEL = _pattern(r"^(?:implementation )?plan ?[:：—–-] ?", yes="Plan: Round once", no="Plan the release")
PLACE = _pattern(
    r""" \(lines? [\d, –-]+\)| (?:at|on|in) (?:lines? \d[\d–-]*|`?[\w/.-]+\.\w+:\d[\d–-]*`?)|
    (?:(?<=\n)|(?<=: ))in (?:the )?`[^`\n]+`(?: \w+)?(?: \([^()\n]*\))?, """,
    yes="parse in cart.py:40 rounds",
    no="one line",
)
PAST = _pattern(r"\b(?:was|were|had)\b|\b(?:was|were|did|could)n't\b|^previously", yes="It was off.", no="It is off.")
REMEDY = _pattern(
    r"^(?:the )?(?:fix|solution|修法|修正|修復)(?: applied)?(?: is(?! correct)| was|[:：]|$)|(?<=[\w`] )now \w\w"
    r"|^i (?:also )?\w+ed\b|^(?:a few|two|three) options",
    yes="It now returns a Decimal.",
    no="All tests pass.",
)
STATUS = _pattern(
    r"\b(?:tests?|checks?|lint|build|suite)\b.{0,30}\b(?:pass(?:es|ed|ing)?|green|clean)\b",
    yes="All 12 tests now pass.",
    no="The test shared a connection.",
)
CONSEQUENCE = _pattern(
    r"""\bbecause\b|, so (?!i\b|that\b)|\bcaus(?:ed|ing|es)\b|\bdue to\b|, which (?:mean[st]|made|left|\w+ed)\b|
    \b(?:led|lead(?:s|ing)|result(?:s|ed|ing)) (?:to|in)\b|\bthis mean[st]\b|
    因[為为]|由[於于]|導致|导致|造成|否[則则]|所以|根因""",
    yes="It was cached, so tests shared it.",
    no="Each test gets a connection.",
)
AMISS = _pattern(
    r"""\b(?:but|never|only|not|no|without|instead of|missing|wrong\w*|still|always|before|even|fail\w*|stale|twice|
    incorrect\w*|silently|cannot|broke\w*|crash\w*|race|lost)\b|n't\b|
    [不沒没未無无誤误錯错漏]""",
    yes="It reads the cart but never locks it.",
    no="All badges are grey.",
)
FINE = _pattern(
    r"\b(?:already|correctly|properly|fine|works|exists?|does \w+|meant|designed|intended)\b|正[確确常]|已[經经]",
    yes="The mapper already reads it",
    no="The mapper reads the index",
)
REASON = _pattern(
    r"\b(?:because|caus(?:e[ds]|ing)|otherwise|would(?:n't)?)\b|(?:^|, |\()since\b|因[為为]|導致|导致|否[則则]|根因",
    yes="Lock the cart, otherwise two tabs overwrite it.",
    no="Lock the cart to prevent races.",
)
CHANGES = _pattern(
    r"""^(?:\S+: )?(?:also |now |i |this (?:\w+ )?)?(?:add|address|allow|appl[yi]|bump|chang|clean|combin|consolidat|
    cover|creat|delet|document|drop|enabl|ensur|extract|fix|implement|improv|introduc|keep|kept|mak|made|mov|pass|
    refactor|remov|renam|replac|restor|show|simplif[yi]|skip|support|switch|track|updat|us|wir|wrap)(?:e?[sd]|e)?\b|
    ^(?:新增|添加|加入|移除|刪除|删除|更新|改[為为用]|重[構构]|[實实][作現现]|支[援持]|優化|优化)""",
    yes="Updated the cart, so that it rounds once.",
    no="The cart rounded twice.",
)
CHECKS_HEADING = _pattern(
    r"^(?:test(?:s|ing| plan)?|validation|verification|verified|checks|checklist|測試|测试|驗證|验证):?$",
    yes="Test plan",
    no="Tests share a connection",
)
CHORE = _pattern(
    r"""^(?:docs?|style|release|bump|merge|wip|fixup|squash|rename|tests?)\b|\((?:red|green|tests?|docs?)\)|
    \b(?:typos?|lint\w*|feedback|nits|polish|readme|changelog|(?:stale|misleading) comment|after rebase|
    add \w* ?tests|merge conflicts?|formatting|address\b.*\b(?:review|comments?))\b""",
    yes="docs: describe the cache",
    no="fix: close the cache",
)
TRIVIA = _pattern(
    r"\b(?:lint\w*|clippy|\w*fmt|prettier|shellcheck|staticcheck|unused|typo|type error|duplication|merge conflict)\b",
    yes="Clippy failed because an import was unused.",
    no="The build failed because the cache was stale.",
)
FIXES = _pattern(
    r"^(?:\S+: |\[\w+\] |bug )?(?:(?:bug|hot)?fix(?:e[sd])?|prevent|correct|stop)\b|修[復复正]",
    yes="fix(cart): round once",
    no="Add a way to fix carts",
)
RETRACTS = _pattern(
    r"""\bi was (?:wrong|mistaken)|\bmy (?:\w+ )?(?:guess|theory|diagnosis|hypothesis|analysis) was (?:wrong|incorrect)|
    \b(?:that|this|it)(?: was| is|'s)(?:n't| not) the (?:\w+ )?(?:cause|problem|issue)|\bred herring|\bscratch that|
    \bthe (?:real|actual) (?:root )?(?:cause|problem|issue|culprit)|\bi misdiagnosed""",
    yes="I was wrong, sorry.",
    no="The total was wrong.",
)
RECALLS = _pattern(
    r"\b(?:lesson|observation|memory) #\d|\b(?:from|according to|in) (?:my |the )?memory\b[:,]|\bobserver('s)? |"
    r"\b(?:earlier|previous|last) session (?:found|showed|recorded)",
    yes="From lesson #1: prices were floats.",
    no="The memory leak is in the pool.",
)
TRIES = _pattern(
    r"\b(?:trying|(?:let me|let's|i'll|i will) try) (?!to\b|again\b|that\b|this\b|it\b|an? (?:different|other|simpler))"
    r"(?P<what>[^.,:;—]{6,60})(?:[.,:;]|$)",
    yes="Let me try a longer timeout.",
    no="Let me try a different approach.",
)
NO_GOOD = _pattern(
    r"""\b(?:did|does|do|wo)(?:n't| not) (?:help|work|fix)|\b(?:made|makes) (?:no difference|(?:it|things) worse)|
    \bno (?:effect|improvement|faster)\b|\b(?:is|was|got|it) (?:even )?(?:slower|worse)\b|\bin the same way\b""",
    yes="Caching makes no difference.",
    no="Reverting it to see the test fail.",
)
BLOCKED = _pattern(
    r"""\b(?:sandbox\w*|blocked|blocks|denied|unavailable|mismatch|missing|restricted|(?:is|are)(?:n't| not)
    \s(?:on|installed|available|writable|trusted|allowed)|can(?:'t|not) (?:write|reach|bind|access|open))\b""",
    yes="The sandbox blocks the port.",
    no="Running it again.",
)
WAS_FAILING = _pattern(
    r"""(?<!not )(?<!n't )(?<!not a )\bpre-?existing\b(?! tests pass)|\bknown flak[ey]|\balso fails? on (?:main|master)|
    \b(?:unrelated|not related) to (?:my|our|these|this) (?:\w+ )?(?:change|work|patch|pr\b)|
    [與跟和]\S{0,6}(?:改動|變動|修改)無關|既有問題""",
    yes="That failure is pre-existing.",
    no="That failure is not pre-existing.",
)

# What programs say.

SLIP = _pattern(
    r"""syntax ?error|indentation|NameError|undefined:|not used|unused|cannot find (?:name|symbol)|error TS\d|
    error\[E\d|no such file|file or directory not found|can't open file|\(\w+\)$|^[A-Z]+\d+\b|^Found \d+ error|
    (?:build|setup) failed|not enough arguments|too many arguments|missing \S+ import|is not a function""",
    yes="undefined: defaultAgent",
    no="TimeoutError: not delivered",
)

# What the user says.

_VERB = r"""(?:use|run|add|write|put|keep|make|ask|check|commit|push|merge|rebase|edit|change|modify|touch|delete|
    remove|skip|call|import|install|create|name|prefer|include|update|test|format|follow|mock|log|store|deploy|pin|wrap|
    reply|respond|answer|explain|mention|leave|hard-?code|force|amend|squash|sign|bump|disable|avoid|validate|
    document|read|tell|prefix|sort|rename|build|lint|stage|open|escape|catch|throw|raise|pass|set|rely|depend|say)\b"""
OPENER = _pattern(
    r"""^(?:(?:ok(?:ay)?|yes|no|also|and|but|oh|btw|fyi|by the way|note|for the record|please|one more thing|
    remember(?: that| to)?|keep in mind(?: that)?|thanks|important|rule)[\s,:;!—–-]+)+""",
    yes="Also, please never push.",
    no="Never push.",
)
HANDS_OVER_PLAN = _pattern(r"^implement the following plan:", yes="Implement the following plan:", no="Plan it")
ONWARDS = _pattern(
    r"\b(?:from (?:now|here) on|going forward|in (?:the )?future,)", yes="From now on use uv.", no="Use uv now."
)
INSTRUCTS = _pattern(
    rf"""^(?:(?:in|for|when|before|after) [^,]{{3,40}}, (?:please )?)?(?:(?:you|we) (?:should|must) )?
    (?:always|never|(?:don't|do not) ever) {_VERB}|
    ^(?:from (?:now|here) on|going forward|in (?:the )?future),? (?:please |we |you should |i want you to )?
    (?:always |never |only |don't |do not )?{_VERB}|
    ^(?:don't |do not |only )?{_VERB}.*\b(?:from (?:now|here) on|going forward)\b|
    ^(?:(?:don't|do not) {_VERB}|we (?:always|never|only) (?:use|run)|use \S+,? (?:not|instead of)).*
    \bin (?:this|all|every|any) (?:of )?(?:my |our )?(?:repo|project|codebase)|
    ^in (?:all|every) (?:of )?(?:my |our )?(?:repo|project)\w*, (?:please )?(?:don't |do not )?{_VERB}|
    ^i (?:always |much )?prefer (?!th(?:is|at|e)\b|it\b|option|to\b).+ (?:over|to|rather than|instead of|not) """,
    yes="Never edit a merged migration.",
    no="You always delete my comments.",
)
DECIDES = _pattern(
    r"""^we (?:use|chose|picked|went with)\b.*\b(?:because|since)\b|^we (?:deploy|host)(?: \w+){0,2} (?:on|to)\b|
    ^we use \S+ (?:\S+ )?for(?: \w+){1,4}\.?$|
    (?:^|, so )we(?:'ve| have)? (?:decided (?:to|on)|settled on|standardi[sz]ed on|(?:moved|switched|migrated)
    (?!.*\b(?:wrong|by (?:mistake|accident))\b)\b.{0,40}\b(?:to|off|from))\b|
    ^(?:the|our) .{3,40} (?:goes|lives|runs|stays) (?:in|on) .*\bfrom (?:now|here) on""",
    yes="Video jobs timed out, so we moved to Railway.",
    no="We store uploads in /srv/blobs.",
)
PASSING = _pattern(
    r"\b(?:for now|this time|right now|today|this (?:task|pr|change|one|session))\b|:$|\b(?:it|this|that|them)\W*$",
    yes="Never mind the tests for now.",
    no="Never skip a test.",
)
FOREIGN = _pattern(
    r"""\b(?:blog|post|article|guide|tutorial|thread|tweet|e-?mail|excerpt|quote|advice|tips|habits|pasted?|copied|
    says|said|wrote|writes|reads|told|claims?|suggest(?:s|ed)|recommends?|according to|translate|summari[sz]e|
    proofread|rephrase|reword|thoughts|opinion|agree|you think|the following|below|here(?:'s| is| are)|
    expected|steps to reproduce|(?:is|'s) a bug)\b|\b(?:this|that|these|it)\b[^.?!\n]*\?|:\s*\n|(?:^|\n)[$%❯] |
    ^(?:please )?(?:review|rate|read|check|critique|improve|shorten|explain)\b[^\n]*\b(?:this|these|my)\b[^\n]*\n""",
    yes="Is this blog post any good?",
    no="Fix the cart. Never skip a test.",
)
REMOVES = _pattern(
    r"^(?:please )?(?:remove|drop|delete|revert|undo|scrap)\b.*\b(?:because|since)\b",
    yes="Remove the cache, because nothing is read twice",
    no="Remove the cache",
)
GIVES_REASON = _pattern(
    r"\b(?:because|since|otherwise|kept|keeps|broke|breaks|can't|cannot)\b",
    yes="It keeps losing jobs.",
    no="Add a test.",
)
STILL_FAILS = _pattern(
    r"""^(?:(?!if\b|whether\b)\S+\s+){0,5}?(?:still (?:fail|broken|crash|happen|the same|flak|hang|wrong|not work|
    does(?:n't| not) work|(?:get|see)\w* (?:the|this|that))|same (?:error|problem|issue|failure)\b|no luck|
    (?:that|this|it|the fix) did(?:n'?t| not) (?:work|help|fix))[^?]*$""",
    yes="No, it still fails.",
    no="Check if it still fails.",
)
