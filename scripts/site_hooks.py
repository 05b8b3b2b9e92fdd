"""For MkDocs: the figures lie outside docs/, and become a page of the site."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

_FIGURES = Path(__file__).parents[1] / "benchmarks/README.md"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    files.append(File.generated(config, "figures.md", content=_FIGURES.read_text().replace("](../docs/", "](")))
    return files


def on_page_markdown(markdown: str, **_page: object) -> str:
    return markdown.replace("](../benchmarks/README.md", "](figures.md")
