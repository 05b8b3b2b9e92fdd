"""Changes that a key could miss."""

import struct
import sysconfig

import pytest

from abreast.cache import places
from tests.support import DOUBLE, LEND_ENGINES, RIGHT, by_name, config, heads, model, run, torch_model


@pytest.mark.engines
def test_weights_that_native_code_reads_from_elsewhere_in_the_checkout_count(tmp_path):
    header = b'{"w":{"dtype":"F32","shape":[],"data_offsets":[0,4]}}'
    forward = "import safetensors.numpy\nreturn x * float(safetensors.numpy.load_file('w.safetensors')['w'])"
    files = torch_model("m", forward, 'inputs = ["4xf32"]\ncheck = "reference"\nmeasure = false')
    base, head = (
        files | {"w.safetensors": struct.pack("<Q", len(header)) + header + struct.pack("<f", w)} for w in (2, 3)
    )
    found = by_name(run(tmp_path, head, base, engine="iree", mode="compile"))
    assert found["m"].head.status == "passed"
    assert not found["m"].head.metrics["binary-size"].identical


@pytest.mark.engines
@pytest.mark.parametrize("folder", ["layers", "."])
def test_a_new_or_removed_file_in_a_folder_that_the_model_lists_counts(tmp_path, folder):
    forward = f"import glob\nreturn x * len(glob.glob('{folder}/*.txt'))"
    fewer = torch_model("m", forward) | {f"{folder}/a.txt": "", "docs/index.md": ""}
    base = fewer | {f"{folder}/b.txt": ""}
    changes = {"fewer": fewer, "same": base | {"docs/notes.md": ""}, "more": base | {f"{folder}/c.txt": ""}}
    for name, head in changes.items():
        results = run(tmp_path / name, head, base, engine="iree", mode="compile")
        assert bool(heads(results)["m"].metrics["binary-size"].identical) == (name == "same"), name


@pytest.mark.engines
def test_an_environment_from_setup_uses_the_cache_unless_it_has_its_own_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("ABREAST_CACHE", str(tmp_path / "cache"))
    real = f"{sysconfig.get_path('scripts')}/iree-compile"
    script = f"""
        cd "$VIRTUAL_ENV"
        {LEND_ENGINES}
        echo "#!$VIRTUAL_ENV/bin/python -m iree.compiler" > bin/iree-compile
        [ ! -e "$OLDPWD/own" ] || printf '#!/bin/sh\\nexec {real} --no-such-flag "$@"' > bin/iree-compile
        chmod +x bin/iree-compile
    """
    files = model("m", RIGHT, model_mlir=DOUBLE) | config("iree", top='setup = ". ./setup.sh"') | {"setup.sh": script}
    run(tmp_path / "first", files, mode="compile")
    entries = list(places.root().glob("trusted/entries/*/*/"))
    found = by_name(run(tmp_path / "second", files | {"own": ""}, files, mode="compile"))
    assert list(places.root().glob("trusted/entries/*/*/")) == entries
    assert (found["m"].base.status, found["m"].head.status) == ("passed", "failed")
