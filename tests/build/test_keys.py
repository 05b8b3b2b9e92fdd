"""Changes that a key could miss."""

import struct
import sysconfig

import pytest

from tests.support import DOUBLE, LEND_ENGINES, RIGHT, UNTIMED, by_name, config, heads, model, passed, run, torch_model

pytestmark = [pytest.mark.engines, pytest.mark.slow]


def safetensors(value):
    header = b'{"w":{"dtype":"F32","shape":[],"data_offsets":[0,4]}}'
    return struct.pack("<Q", len(header)) + header + struct.pack("<f", value)


@pytest.fixture(scope="module")
def identical(tmp_path_factory):
    """Whether each model's module is the same on both sides. Only files outside the models' folders differ."""
    native = "import safetensors.numpy\nreturn x * float(safetensors.numpy.load_file('w.safetensors')['w'])"
    both = torch_model("native", native, UNTIMED)
    base, head = {"w.safetensors": safetensors(2)}, {"w.safetensors": safetensors(3), "docs/notes.md": ""}
    for place, folder in (("below", "layers/"), ("root", "")):
        for change, files_on_head in (("fewer", "a"), ("same", "ab"), ("more", "abc")):
            listed = f"import glob\nreturn x * len(glob.glob('{folder}{change}-*.txt'))"
            both |= torch_model(f"{change}-{place}", listed, UNTIMED)
            base |= {f"{folder}{change}-{name}.txt": "" for name in "ab"}
            head |= {f"{folder}{change}-{name}.txt": "" for name in files_on_head}
    results = run(tmp_path_factory.mktemp("keys"), both | head, both | base, engine="iree", mode="compile")
    return {name: bool(passed(outcome).metrics["binary-size"].identical) for name, outcome in heads(results).items()}


def test_weights_that_native_code_reads_from_elsewhere_in_the_checkout_count(identical):
    assert not identical["native"]


@pytest.mark.parametrize("place", ["below", "root"])
def test_a_new_or_removed_file_in_a_folder_that_the_model_lists_counts(identical, place):
    assert [identical[f"{change}-{place}"] for change in ("fewer", "same", "more")] == [False, True, False]


def test_an_environment_from_setup_uses_the_cache_unless_it_has_its_own_compiler(tmp_path, cold_cache):
    real = f"{sysconfig.get_path('scripts')}/iree-compile"
    script = f"""
        cd "$VIRTUAL_ENV"
        {LEND_ENGINES}
        sed "1s|.*|#!$VIRTUAL_ENV/bin/python|" {real} > bin/iree-compile
        [ ! -e "$OLDPWD/own" ] || printf '#!/bin/sh\\nexec {real} --no-such-flag "$@"' > bin/iree-compile
        chmod +x bin/iree-compile
    """
    files = model("m", RIGHT, model_mlir=DOUBLE) | config("iree", top='setup = ". ./setup.sh"') | {"setup.sh": script}
    run(tmp_path / "first", files, mode="compile")
    entries = list(cold_cache.glob("trusted/entries/*/*/"))
    found = by_name(run(tmp_path / "second", files | {"own": ""}, files, mode="compile"))
    assert list(cold_cache.glob("trusted/entries/*/*/")) == entries
    assert (found["m"].base.status, found["m"].head.status) == ("passed", "failed")
