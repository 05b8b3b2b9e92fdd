"""The engines that are installed."""

from typing import Any

from abreast.api.engine import Engine
from abreast.schema import plugins
from abreast.schema.errors import InputError


def engine(name: str) -> Engine[Any, Any]:
    found = plugins.engine(name)
    if not isinstance(found, Engine) or found.name != name:
        raise InputError(f'The plug-in "{name}" is no subclass of abreast.api.Engine with name = "{name}". Upgrade it.')
    return found
