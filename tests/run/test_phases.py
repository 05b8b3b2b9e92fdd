"""The two phases of a language model, each with a measurement of its own."""

from types import SimpleNamespace

import pytest

from abreast.api import StageFailed
from abreast.run import measuring
from abreast.run.comparison import Comparison
from abreast.run.preparation import lone_side
from abreast.run.trial import Trial
from abreast.schema.errors import InputError
from abreast.schema.report import FIRST_TOKEN
from abreast.schema.settings.config import Config
from abreast.suite import listing
from abreast.timing.samplers import Samples
from tests.support import config, write


def generating(root, keys=""):
    files = {"models/m/model.toml": f'torch = "m.py:M"\ntask = "generate"\n{keys}', "models/m/m.py": ""}
    [found] = listing.benchmarks(write(root, config("torch") | files), [], [], [])
    return found


def timed(root, monkeypatch, failing=None):
    """Head after timing, and the metrics that were taken."""
    taken = []

    class Measurement:
        def __init__(self, head, *_):
            self.head, self.base, self.head_has_failed = head, None, head.metric == failing

        def take(self):
            taken.append(self.head.metric)

        def was_cut_short(self, _):
            return False

        def samples(self, contender):
            if self.head_has_failed:
                raise StageFailed("It crashed.")
            return Samples({}, {"gpu clock": contender.metric})

    monkeypatch.setattr(measuring, "Measurement", Measurement)
    monkeypatch.setattr(measuring, "_contender", lambda _, metric: SimpleNamespace(metric=metric))
    found = generating(root)
    with lone_side(root, Config(), found.engine) as side:
        return measuring.Timing(Comparison(Trial(found, side)), 0.05, [side]).take().head, taken


def test_decoding_is_not_timed_once_the_prefill_has_failed(tmp_path, monkeypatch):
    head, taken = timed(tmp_path, monkeypatch, failing=FIRST_TOKEN)
    assert head.failure and taken == [FIRST_TOKEN]


def test_what_the_gpu_did_in_the_prefill_is_kept_beside_what_it_did_in_decoding(tmp_path, monkeypatch):
    head, taken = timed(tmp_path, monkeypatch)
    assert [head.facts["gpu clock (prefill)"], head.facts["gpu clock"]] == taken


def test_a_latency_golden_that_nothing_would_check_is_refused(tmp_path):
    with pytest.raises(InputError, match="no one latency"):
        generating(tmp_path, "golden.latency = 5")
