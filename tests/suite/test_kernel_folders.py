import pytest

from abreast.schema.errors import InputError
from abreast.suite.layouts.kernel_folders import kernels_in
from tests.support import write


@pytest.mark.parametrize(
    ("folder", "replaces"),
    [
        ("relu", "aten.relu.default"),
        ("relu_", "aten.relu_.default"),
        ("mm__default", "aten.mm.default"),
        ("add__Tensor", "aten.add.Tensor"),
        ("add___Tensor", "aten.add_.Tensor"),
        ("sum__dim_IntList", "aten.sum.dim_IntList"),
        ("_softmax", "aten._softmax.default"),
        ("__and____Tensor", "aten.__and__.Tensor"),
        ("LlamaRMSNorm", "LlamaRMSNorm"),
    ],
)
def test_a_folders_name_says_what_it_replaces(tmp_path, folder, replaces):
    (kernel,) = kernels_in(write(tmp_path, {f"{folder}/{folder}_implementation_v1.py": ""}), "here")
    assert (kernel.name, kernel.replaces) == (folder, replaces)


def test_of_several_files_the_first_has_the_folders_name_and_other_files_are_passed_over(tmp_path):
    files = ["mm/mm_implementation_v1.py", "mm/mm_implementation_v2.py", "mm/README.md", "relu/README.md", "shared.py"]
    found = kernels_in(write(tmp_path, dict.fromkeys(files, "")), "here")
    assert [kernel.name for kernel in found] == ["mm", "mm.v2"]


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("k/mm_implementation.py", "is not named after its folder"),
        ("k/mm/bmm_implementation.py", "is not named after its folder"),
        ("k/mm/mm.py", "is not named as a kernel"),
        ("k/shared/__init__.py", "holds no kernel"),
        ("other/x", "there is no such folder"),
    ],
)
def test_a_misplaced_kernel_is_never_passed_over(tmp_path, file, message):
    with pytest.raises(InputError, match=message):
        kernels_in(write(tmp_path, {file: ""}) / "k", "here")
