"""The repository's labels."""

from collections.abc import Mapping
from functools import partial
from urllib.parse import quote

from abreast.github.client import Client
from abreast.github.payloads import Label

MAX_NAME = 50
_COLOUR = "1d76db"


def create_missing(client: Client, descriptions: Mapping[str, str]) -> list[str]:
    """Create the labels that the repository lacks, and return their names."""
    present = {Label.of(item).name.lower() for item in client.pages("/labels")}
    missing = [name for name in descriptions if name.lower() not in present]
    for name in missing:
        label = {"name": name, "color": _COLOUR, "description": descriptions[name][:100]}
        client.create("/labels", label, partial(client.find, f"/labels/{quote(name, safe='')}"))
    return missing
