"""Which project the current folder is in."""

from pathlib import Path

from abreast.schema.settings.config import CONFIG_NAME


def root() -> Path:
    """The nearest folder that has the config, up to the repository's root. With none, the current one."""
    here = Path.cwd()
    ends = (up for up in (here, *here.parents) if (up / CONFIG_NAME).exists() or (up / ".git").exists())
    end = next(ends, here)
    return end if (end / CONFIG_NAME).exists() else here
