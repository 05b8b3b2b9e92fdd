import pytest

from abreast.build.libraries import locate, proof
from abreast.schema.errors import MachineError
from abreast.schema.settings.variants import Variant
from tests.support import write


@pytest.mark.parametrize(
    ("value", "fix"),
    [
        ("jemalloc", "apt-get install libjemalloc2"),
        ("tcmalloc", "apt-get install libtcmalloc-minimal4"),
        ("intel", "pip install intel-openmp"),
    ],
)
def test_a_missing_library_says_how_to_install_it(tmp_path, value, fix):
    with pytest.raises(MachineError, match=fix):
        locate(value, [tmp_path], {})


def test_the_environments_library_comes_before_the_systems(tmp_path):
    write(tmp_path, {"own/libiomp5.so": "", "system/libiomp5.so": ""})
    system = {"libiomp5.so": tmp_path / "system/libiomp5.so"}
    assert locate("intel", [tmp_path / "own"], system).parent.name == "own"
    assert locate("intel", [tmp_path], system).parent.name == "system"


def test_a_preload_that_was_ignored_is_an_error():
    with pytest.raises(MachineError, match=r"did not take effect: the process uses libc\.so\.6"):
        proof(Variant(allocator="jemalloc"), {"allocator": "libc.so.6"})
