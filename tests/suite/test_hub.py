import subprocess
import sys

import pytest
from huggingface_hub import constants

from abreast.schema.errors import InputError, MachineError
from abreast.suite.network import downloads, hub
from tests.support import write


def read(revision="main", repository="org/name"):
    remote = hub.file(hub.Address.parse(f"hf://{repository}@{revision}/m.onnx"))
    file = downloads.obtain({"m.onnx": remote}) / "m.onnx"
    assert not file.is_symlink()
    return file.read_bytes()


@pytest.fixture
def commit(host):
    return host.publish("org/name", {"m.onnx": b"model"})


@pytest.mark.parametrize("request_line", ["GET /api/models/", "HEAD /org/name/", "GET /org/name/"])
@pytest.mark.parametrize("headers", [{"RateLimit": '"api";r=0;t=54'}, {"Retry-After": "55"}])
def test_a_rate_limit_is_waited_out_for_as_long_as_the_hub_asks(host, commit, waits, request_line, headers):
    host.refusals[request_line] = (429, headers)
    assert read() == b"model"
    assert waits == [55]


def test_a_saved_token_opens_a_gated_model(host, commit, tmp_path):
    host.token = "hf_saved"
    write(tmp_path, {"hf/token": "hf_saved\n"})
    assert read() == b"model"


def test_offline_a_branch_is_taken_as_last_seen_and_nothing_is_asked(host, commit, next_run, monkeypatch, capsys):
    read()
    host.publish("org/name", {"m.onnx": b"newer"})
    next_run()
    host.log.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert read() == b"model"
    assert commit[:12] in capsys.readouterr().err
    with pytest.raises(MachineError, match="HF_HUB_OFFLINE is set"):
        read(repository="org/other")
    assert host.log == []


def test_offline_a_known_file_that_is_not_here_is_not_downloaded(host, commit, monkeypatch):
    hub.file(hub.Address.parse("hf://org/name/m.onnx"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(MachineError, match="HF_HUB_OFFLINE is set"):
        read()
    assert host.downloads == []


def test_a_hub_that_is_down_does_not_pass_an_old_file_off_as_a_branchs_newest(host, commit, next_run):
    read()
    next_run()
    host.close()
    with pytest.raises(MachineError, match="could not be fetched"):
        read()


def test_a_page_that_is_not_the_hubs_is_named(host, commit):
    host.refusals["/api/models/"] = (200, {})
    with pytest.raises(MachineError, match="Check HF_ENDPOINT"):
        read()


def test_a_name_that_the_hub_cannot_have_is_refused(host):
    with pytest.raises(InputError, match="is no address on the Hub"):
        read(repository="org/a--b")


def test_what_a_pull_request_learnt_of_the_hub_is_not_trusted(host, commit, next_run, monkeypatch):
    monkeypatch.setenv("ABREAST_CACHE_SCOPE", "pr-1")
    read(commit)
    next_run()
    host.log.clear()
    monkeypatch.delenv("ABREAST_CACHE_SCOPE")
    read(commit)
    assert [method for method, _, _ in host.log] == ["GET", "HEAD", "GET", "GET"]


def test_a_pinned_file_that_is_here_does_not_import_the_library(commit):
    read(commit)
    script = f"""
import sys
from abreast.suite.network import downloads, hub
downloads.obtain({{"m.onnx": hub.file(hub.Address.parse("hf://org/name@{commit}/m.onnx"))}})
assert "huggingface_hub" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
