"""Noisy neighbours: two processes that copy large arrays in bursts."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_LOAD = """
import os, random, sys, time
import numpy
random.seed(sys.argv[1])
parent, a, b = os.getppid(), numpy.ones(16 << 20), numpy.ones(16 << 20)
while os.getppid() == parent:
    until = time.monotonic() + random.uniform(0.05, 0.6)
    while time.monotonic() < until:
        numpy.add(a, b, out=a)
    time.sleep(random.uniform(0.05, 0.6))
"""

CONDITIONS = ("quiet", "loaded")


@contextmanager
def condition(name: str) -> Iterator[None]:
    with ExitStack() as stack:
        for seed in range(2 if name == "loaded" else 0):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", _LOAD, str(seed)]))
            stack.callback(process.kill)
        yield
