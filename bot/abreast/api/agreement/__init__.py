"""Whether what a call gave agrees with what it should have given. Pure. docs/outputs.md states the rules."""

from abreast.api.agreement.floats import first_nan, relative_error
from abreast.api.agreement.judging import Agreement, agreement

__all__ = ["Agreement", "agreement", "first_nan", "relative_error"]
