"""Which tokens a language model would choose, against those that the right logits choose."""

from collections.abc import Sequence

import numpy as np

from abreast.schema.results import TokenAgreement
from abreast.worker import Tensor


def agreement(got: Sequence[Tensor], right: Sequence[Tensor]) -> TokenAgreement | None:
    """Each has the logits of every step. None if they cannot be compared."""
    if not right or [step.shape for step in got] != [step.shape for step in right]:
        return None
    own, wanted = (np.stack([step.array().argmax(-1).reshape(-1) for step in side]) for side in (got, right))
    differing = np.flatnonzero((own != wanted).any(axis=1))
    first = int(differing[0]) if differing.size else None
    return TokenAgreement(agreeing=int((own == wanted).sum()), total=own.size, first_difference=first)
