import ast
import sys
from contextlib import closing
from pathlib import Path

import pytest

from abreast.sides import addresses
from abreast.sides.processes import ServerSpec
from abreast.sides.servers import Servers, Slot
from abreast.worker import Context
from abreast.worker.installation import RunProgram
from abreast.worker.requests import Fork, Perform

pytestmark = pytest.mark.skipif(not addresses.can_be_chosen(), reason="This system keeps its own randomization.")

# The program's parent is the worker.
_TELL = """
import os
def start_of_stack(pid):
    return int(open(f"/proc/{pid}/stat").read().rpartition(")")[2].split()[25])
library = next(line for line in open(f"/proc/{os.getppid()}/maps") if "_socket" in line or "_json" in line)
print((start_of_stack(os.getppid()), library.partition("-")[0], open("/proc/self/personality").read().strip()))
"""


def _seen(home, variables, slot):
    home.mkdir(exist_ok=True)
    with closing(Servers(home / "code", [])) as pool:
        server = pool.get(ServerSpec(Path(sys.executable), variables, home), Slot(slot, 1))
        with server.fork(Fork(home), 120) as worker:
            worker.ask(Perform(RunProgram((sys.executable, "-c", _TELL), {}), Context(home, home)))
            return ast.literal_eval(worker.log.text().strip())


@pytest.mark.parametrize("seed", ["0", "1", "22"])
def test_the_sides_of_a_pair_have_the_same_addresses_and_the_next_pair_has_others(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(addresses, "_SEED_OF_THIS_RUN", seed)
    base = _seen(tmp_path / "base", (), 1)
    head = _seen(tmp_path / "a-head-with-a-longer-path", (("MORE", "x" * 500),), 1)
    assert abs(base[0] - head[0]) <= 16
    assert base[1] == head[1]
    assert _seen(tmp_path / "base", (), 2)[:2] != base[:2]


def test_a_program_that_a_worker_starts_is_randomized_as_abreast_is(tmp_path):
    assert _seen(tmp_path, (), 1)[2] == Path("/proc/thread-self/personality").read_text().strip()
