"""What a reader sees, once GitHub's own Markdown library has had a report."""

from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options

from abreast.compare.judge import judge
from abreast.report.render import Links, render

LINKS = Links(full_report="https://github.test/run#summary", run="https://github.test/run")


def to_html(markdown):
    # GitHub lets raw HTML through to a sanitiser, and breaks lines in comments.
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_HARDBREAKS
    return cmarkgfm.github_flavored_markdown_to_html(markdown, options=options)


class Page(HTMLParser):
    """`tables` maps a heading to its rows of cells. `prose` is the text outside code, where mentions work."""

    def __init__(self, markdown):
        super().__init__()
        self.markdown = markdown
        self.tags, self.links, self.tables, self.columns = set(), [], {}, {}
        self.text = self.prose = self._heading = ""
        self._open = []
        self.feed(to_html(markdown))
        self.headline = self.text.strip().split("\n")[1] if "\n" in self.text.strip() else ""

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag != "br":
            self._open.append(tag)
        if tag == "a":
            self.links.append(dict(attrs)["href"])
        elif tag in ("h3", "summary"):
            self._heading = ""
        elif tag == "tr" and "tbody" in self._open:
            self.tables.setdefault(self._heading, []).append([])
        elif tag == "td":
            self.tables[self._heading][-1].append("")

    def handle_endtag(self, tag):
        if tag != "br":
            assert self._open.pop() == tag

    def handle_data(self, data):
        self.text += data
        self.prose += " " if "code" in self._open else data
        if "h3" in self._open or "summary" in self._open:
            self._heading += data
        elif "td" in self._open:
            self.tables[self._heading][-1][-1] += data
        elif "th" in self._open:
            self.columns.setdefault(self._heading, []).append(data)

    def table(self, start):
        [rows] = [rows for heading, rows in self.tables.items() if heading.startswith(start)]
        return rows


def comment(*results, plan=None, links=LINKS):
    return Page(render(judge(results, plan), "comment", links))


def full(*results, plan=None, against=None):
    return Page(render(judge(results, plan), "full", LINKS, against=against))
