"""Keeping users' text as text in each kind of output."""

import re
from itertools import groupby

from abreast.terminal import inert

# Markup, a mention, a reference to an issue, mathematics, a link or an emoji's name. An underscore between two
# letters is none of these.
_ACTIVE = re.compile(r"[\\`*~\[\]<>&|@#$]|(?<![^\W_])(?<!_)_|_(?!\w)|://|www\.|:[\w+-]*:|\bgh-\d", re.IGNORECASE)
# An index or a shape, such as [0, 17, 3], is no link unless an address follows it or it starts a definition.
_INDEX = re.compile(r"(?<=.)\[(\d[\d, x]*)\](?![(\[])")
_STARTS_A_BLOCK = re.compile(r"[-+=:]+|\d+[.)]")
_BACKTICKS = re.compile(r"`+")


def visible(text: str) -> str:
    """One line, with control and invisible characters spelt out."""
    text = " ".join(text.split())
    if not text.isprintable():
        text = "".join(map(_spelt_out, text))
    return inert(text)


def lines(text: str) -> str:
    """Like `visible`, but with the lines and spaces kept."""
    return inert("".join(char if char in "\n\t" else _spelt_out(char) for char in text))


def _spelt_out(char: str) -> str:
    if char.isprintable():
        return char
    return ascii(char)[1:-1]


def markdown(text: str, *, in_table: bool = True) -> str:
    """One line that GitHub shows as it is.

    Words that GitHub would act on go into code spans, since a backslash does not stop a mention.
    """
    text = visible(text)
    words = text.split(" ")
    starts_a_block = bool(_STARTS_A_BLOCK.fullmatch(words[0]))
    if not starts_a_block and not _ACTIVE.search(_INDEX.sub(r"(\1)", text)):
        return text
    active = [bool(_ACTIVE.search(word)) for word in words]
    active[0] |= starts_a_block
    # A span that is broken at every plain number reads badly.
    for index in range(1, len(words) - 1):
        active[index] |= active[index - 1] and words[index].rstrip(",").isdigit()
    parts = []
    for is_active, run in groupby(zip(active, words, strict=True), key=lambda pair: pair[0]):
        part = " ".join(word for _, word in run)
        if is_active:
            code = part.rstrip(".,;")  # The sentence's own punctuation is no part of a name.
            part = _code_span(code) + part[len(code) :]
        parts.append(part)
    text = " ".join(parts)
    if in_table:
        return text.replace("|", "\\|")
    return text


def code(text: str, *, in_table: bool) -> str:
    span = _code_span(visible(text) or " ")
    return span.replace("|", "\\|") if in_table else span


def code_block(text: str, language: str = "") -> str:
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{lines(text.rstrip())}\n{fence}"


def csv_cell(text: str) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    text = visible(text)
    if text.startswith(("=", "+", "-", "@")):
        return "'" + text
    return text


def _code_span(text: str) -> str:
    fence = "`" * (_longest_backticks(text) + 1)
    if "`" in text:
        text = f" {text} "
    return f"{fence}{text}{fence}"


def _longest_backticks(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)
