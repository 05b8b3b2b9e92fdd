"""Writing the static site. Its data are scripts, not JSON, because a page opened from disk may not fetch."""

import json
from pathlib import Path

from abreast.history.series import History
from abreast.history.views.site_data import data_files
from abreast.schema.errors import InputError
from abreast.schema.files import write_atomic

_ASSETS = Path(__file__).with_name("site")
_MARKER_FILE = ".abreast-dashboard"


def write_site(history: History, out: Path, title: str, repository_url: str | None) -> None:
    if not _may_overwrite(out):
        raise InputError(f"{out}: it holds files that are not a dashboard's. Give a new or an empty folder.")
    write_atomic(out / _MARKER_FILE, "")
    written = set()
    for name, content in data_files(history, title, repository_url):
        path = out / "data" / f"{name}.js"
        write_atomic(path, f'receive("{name}",{json.dumps(content, separators=(",", ":"))});\n')
        written.add(path)
    for asset in _ASSETS.iterdir():
        write_atomic(out / asset.name, asset.read_bytes())
    for stale in set((out / "data").glob("*.js")) - written:
        stale.unlink()


def _may_overwrite(out: Path) -> bool:
    if not out.is_dir():
        return not out.is_file()
    is_empty = not any(out.iterdir())
    return is_empty or (out / _MARKER_FILE).exists()
