import random

import pytest

from abreast.compare.stats.series import predict


@pytest.mark.parametrize(("length", "step"), [(5, 1), (10, 1), (30, 1), (30, 1.03), (30, 1.3)])
def test_the_prediction_interval_misses_an_unchanged_head_no_more_often_than_it_says(length, step):
    draw = random.Random(length)
    misses = 0
    for _ in range(2000):
        cut = draw.randrange(1, length)
        *series, head = (draw.lognormvariate(0, 0.02) * (step if run >= cut else 1) for run in range(length + 1))
        low, high = predict(series, head, 0.01)[1].interval
        misses += not low < 0 < high

    assert misses <= 30  # 20 are expected, give or take 4.5.
