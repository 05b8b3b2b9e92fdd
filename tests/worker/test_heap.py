import subprocess
import sys

COUNT = """
import sys
from abreast.worker import heap

blocks = [bytearray(b"x") * 30_000 for _ in range(1000)]
del blocks[: int(sys.argv[1])]
heap.map_every_block()
heap.fill_the_gaps()
before = heap.page_faults()
block = bytearray(b"x") * 1_000_000
print(heap.page_faults() - before)
"""


def test_the_count_of_pages_does_not_depend_on_what_the_process_has_freed():
    counts = [int(subprocess.check_output([sys.executable, "-c", COUNT, freed])) for freed in ("0", "900")]
    assert all(240 <= count <= 260 for count in counts), counts
