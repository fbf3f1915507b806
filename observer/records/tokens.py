"""The one estimate of what a text costs a model. It uses no tokenizer, since each model has its own."""

import re

CHARACTERS_PER_TOKEN = 4  # of English

WIDE = "[\u2e80-\ud7af\uf900-\uffef]"  # compiled on first use: its ranges would slow every command's start


def english_length(text: str) -> int:
    """The length of English that takes as many tokens. A character of Chinese, Japanese or Korean takes over one."""
    return len(text) if text.isascii() else len(text.encode(errors="replace")) + 2 * len(re.findall(WIDE, text))


def count_tokens(text: str) -> int:
    return -(-english_length(text) // CHARACTERS_PER_TOKEN)
