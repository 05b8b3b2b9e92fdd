"""The lines of a Markdown description that its author says, rather than quotes, shows as code or hides.

A Markdown parser would not do: people write directives as git trailers, so a footer of dashes must not make a heading
of one, and a line under a quote must not join the quote.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\u00ad"))
_HYPHENS = dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2212"), "-")
_BULLET = re.compile(r"(?:[-*+•]|\d{1,9}[.)]) +")
_FENCE = re.compile(r"`{3,}(?=[^`]*+$)|~{3,}")
_OPENER = re.compile(r"`+|<!--|<(pre|code|blockquote)(?=[ >])", re.IGNORECASE)
_CLOSER = re.compile(r"-->|</(?:pre|code|blockquote)>", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    number: int
    text: str  # Without its bullet. Empty if the line is not the author's own word.
    bullet: bool = False
    indented: bool = False  # Markdown shows it as code, which its author may not have meant.


def spoken_lines(description: str) -> Iterator[Line]:
    text = unicodedata.normalize("NFKC", description.encode(errors="replace").decode()).translate(_INVISIBLE | _HYPHENS)
    lines = re.split(r"\r\n|\r|\n", text)
    last_closed = {}
    for number, raw in enumerate(lines, start=1):
        for end in _CLOSER.findall(raw):
            last_closed[end.lower()] = number
    fence = closer = ""
    in_list = in_paragraph = False
    for number, raw in enumerate(lines, start=1):
        line = raw.expandtabs(4)
        deep, line = line.startswith("    "), line.strip()
        if fence:
            if line.startswith(fence) and not line.strip(fence[0]):
                fence = ""
            yield Line(number, "")
            continue
        if deep and not (closer or in_list or in_paragraph):
            yield Line(number, line, indented=True)
            continue
        bullet = None if closer else _BULLET.match(line)
        in_list = bool(bullet) or (in_list and (in_paragraph or not raw[:1].strip()))
        if bullet:
            line = line[bullet.end() :]
        if not closer and (opened := _FENCE.match(line)):
            fence, line = opened[0], ""
        elif not closer and line.startswith(">"):
            line = ""
        closable = {end for end, last in last_closed.items() if last >= number}
        line, closer = _visible(line, closer, closable)
        in_paragraph = bool(line)
        if bullet and line.startswith("[ ]"):
            line = ""
        elif bullet and line.startswith(("[x]", "[X]")):
            line = line[3:].lstrip()
        yield Line(number, line, bullet=bool(bullet))


def _visible(line: str, closer: str, closable: set[str]) -> tuple[str, str]:
    """The line less its comments and quoting elements, and what closes the one that is still open."""
    kept, at = [], 0
    last_run = {len(run[0]): run.start() for run in re.finditer("`+", line)}
    while True:
        if closer:
            end = re.compile(closer, re.IGNORECASE).search(line, at)
            if not end:
                break
            at, closer = end.end(), ""
        found = _OPENER.search(line, at)
        if not found:
            kept.append(line[at:])
            break
        if found[0][0] == "`":
            end = None
            if last_run.get(len(found[0]), 0) > found.start():
                end = re.compile(f"(?<!`){found[0]}(?!`)").search(line, found.end())
            span_end = (end or found).end()
            kept.append(line[at:span_end])
            at = span_end
            continue
        closer = f"</{found[1].lower()}>" if found[1] else "-->"
        if found.start() and closer not in closable:  # A mention in a sentence opens nothing.
            closer = ""
            kept.append(line[at : found.end()])
        else:
            kept.append(line[at : found.start()])
        at = found.end()
    return "".join(kept).strip(), closer
