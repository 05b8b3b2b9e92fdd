import sys
from contextlib import closing
from pathlib import Path

from abreast.sides.processes import ServerSpec
from abreast.sides.servers import Servers, Slot


def test_a_fork_server_that_is_not_kept_ends_when_the_next_starts_and_so_do_the_oldest_of_too_many(tmp_path):
    spec = ServerSpec(Path(sys.executable), (), tmp_path)
    with closing(Servers(tmp_path / "code", [])) as pool:
        slots = [Slot(1, 700), Slot(2, 700), Slot(3, 100, kept=False), Slot(4, 100, kept=False)]
        servers = [pool.get(spec, slot) for slot in slots]
        assert [server.alive for server in servers] == [True, True, False, True]
        pool.get(spec, Slot(5, 700))
        assert [server.alive for server in servers] == [False, True, False, False]
        first = pool.get(spec, Slot(0, 700))
        freed = [(pool.free_a_spare(), servers[1].alive) for _ in range(3)]
        assert freed == [(True, True), (True, False), (False, False)]
        assert first.alive
