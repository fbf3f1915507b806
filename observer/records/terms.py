"""The one tokenizer, for the index and for queries. Any text gives terms that are safe inside FTS5's quotes.

An identifier gives its parts and itself, so `get_user_id`, `getUserId` and `user` all meet. Scripts without spaces
give bigrams. Case, accents, endings and English filler words do not count. Time is linear in the text.

A change to the terms of any text needs a migration that asks for `store/reindex.py`.
"""

import functools
import re
import unicodedata

MAX_TERM = 64

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
)
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"  # with the vowel signs of Indic scripts
_SPECIAL = r"\d++(?:\.\d+)+|\b[CcFf](?:\+\+|#)"  # versions, C++ and C#
# Left for `re` to compile on first use: its wide ranges would slow every command's start.
_WORD = rf"[{_UNSPACED}]+|{_SPECIAL}|{_LETTER}+(?:[-'’]{_LETTER}+)*"
_ASCII_WORD = re.compile(rf"{_SPECIAL}|\w+(?:[-']\w+)*", re.ASCII)
_ACCENTS = re.compile("[\u0300-\u036f](?<![иИ]\u0306)")  # "й" is a letter, and part of many endings
_JOINT = re.compile(r"[-_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_CONTRACTION = re.compile(r"n['’]t$|['’](?:s|d|m|re|ll|ve)$", re.IGNORECASE)

_FILLER_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by ca can could did do
    does doing done each for from had has have having he her here him his how i if in into is it its just let may me
    might more most much must my no nor not now of on only or other our ours own please same shall she should so some
    such than that the their them then there these they this those to too us very was we were what when where whether
    which while who whom why will with wo would yet you your"""
FILLER = frozenset(_FILLER_WORDS.split())

# Tried in order, after the plural is gone. Each leaves a stem of at least the given length.
_ENDINGS = (
    *(("ization", "iz", 3), ("isation", "iz", 3), ("ification", "ifi", 2), ("ation", "at", 2), ("ssion", "ss", 3)),
    *(("tion", "t", 3), ("ment", "", 5), ("ness", "", 4), ("ally", "al", 3), ("ly", "", 5), ("ure", "", 4)),
    *(("ing", "", 3), ("eed", "eed", 1), ("ed", "", 3)),
)

# A word's script tells its stemmer, by the first word of its first letter's name.
_SCRIPTS = {
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
    "ARMENIAN": "armenian",
}
# In Latin script only a sentence can tell its language. These are its commonest words that English and code lack.
_COMMON_WORDS = {
    "german": "der die das den dem und ist sind nicht mit für wird werden ein eine auf bei wir nach beim",
    "dutch": "het een niet van voor zijn wordt worden bij naar dat",
    "french": "le les des du une est sont pas pour dans avec nous chaque sur",
    "spanish": "el los las una está están para por con que cada se",
    "portuguese": "não uma são para dos das que cada em são está",
    "italian": "il gli della delle degli dei sono che una ogni nel è",
    "swedish": "och är inte att för på som med ett varje",
    "polish": "nie się jest są że dla przez oraz przy",
    "turkish": "bir ve için ile değil bu olarak sonra",
}
_LANGUAGES = {language: frozenset(common.split()) for language, common in _COMMON_WORDS.items()}


def terms(text: str) -> list[str]:
    """In order, with repeats. A sentence in another language of Latin script gives that language's stems as well."""
    written = words(text)
    found = [term for word in written for term in terms_of(word)]
    if language := _language(text):
        stems = [_stem_in(language, word.casefold()[:MAX_TERM]) for word in written if word.isalpha()]
        # A query of one word has no language, and gets the English treatment, which may or may not shorten the stem.
        known = set(found)
        found += (s for s in dict.fromkeys((*stems, *map(_stem, stems))) if len(s) > 3 and s not in known)
    return found


def words(text: str) -> list[str]:
    """Words, identifiers and version numbers as they were written, less their accents."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    return re.findall(_WORD, unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))))


@functools.lru_cache(maxsize=8192)
def terms_of(word: str) -> tuple[str, ...]:
    """The terms of one of `words`. For an identifier of several parts, the last is the whole."""
    if is_unspaced(word):
        return tuple(word[start : start + 2] for start in range(max(1, len(word) - 1)))
    word = _CONTRACTION.sub("", word[: 4 * MAX_TERM]).replace("'", "").replace("’", "")
    if not word.replace("-", "").isidentifier() and (spelled := _spell(word)) != word:
        return (spelled[:MAX_TERM],)
    parts = [part.casefold() for part in _JOINT.split(word) if part]
    kept = [part for part in parts if part not in FILLER]
    if len(parts) > 1:
        kept.append("".join(parts))
    return tuple(_stem(part[:MAX_TERM]) for part in kept)


def is_identifier(word: str) -> bool:
    """Whether one of `words` is a name from code rather than a word of prose."""
    return "_" in word or (word.isascii() and "-" not in word and _JOINT.search(word) is not None)


def is_unspaced(term: str) -> bool:
    return not term.isascii() and re.match(f"[{_UNSPACED}]", term) is not None


def _spell(word: str) -> str:
    """`3.11`, `C++` and `C#` in characters that the index keeps."""
    if word.endswith(("++", "#")):
        return word.lower().replace("++", "pp").replace("#", "sharp")
    return word.replace(".", "_")


def _language(text: str) -> str:
    """The language that at least two common words speak for, if English has fewer."""
    said = set(text.lower().split())
    count, language = max((len(common & said), language) for language, common in _LANGUAGES.items())
    return language if count >= 2 and count >= len(FILLER & said) else ""


@functools.lru_cache(maxsize=8192)
def _stem_in(language: str, word: str) -> str:
    import snowballstemmer  # it loads every language, which English need not wait for

    stem: str = snowballstemmer.stemmer(language).stemWord(word)  # a stemmer has state, so threads cannot share one
    return stem or word


def _stem(word: str) -> str:
    if not word.isascii() and (language := _SCRIPTS.get(unicodedata.name(word[0], "").partition(" ")[0])):
        return _stem_in(language, word)
    if len(word) < 4 or not word.isascii() or not word.isalpha():
        return word
    if word.endswith("s") and not word.endswith(("ss", "us", "is")):
        word = word[:-1]
    for ending, replacement, least in _ENDINGS:
        if word.endswith(ending) and len(word) - len(ending) >= least and not word[: -len(ending)].endswith("str"):
            word = word[: -len(ending)] + replacement
            break
    if len(word) > 3:
        if word[-1] == "e" or (word[-1] == word[-2] and word[-1] not in "sz"):
            return word[:-1]
        if word[-1] == "y":
            return word[:-1] + "i"
    return word
