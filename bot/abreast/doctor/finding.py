"""One thing that was checked."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    text: str

    def __str__(self) -> str:
        return f"  {self.level:<8}{self.text}"
