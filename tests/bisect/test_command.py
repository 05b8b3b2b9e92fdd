"""Real commits, really run. What differs is exact, so that a busy machine cannot hide it."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.support import RESULTS, abreast, command_model, config, invoke, onnx_of, saved, write, writes

CONFIG = 'suites = ["models"]\n[targets.cpu]\nengine = "onnxruntime"\nthreads = 1\nbudget = 0.01\n'
MODEL = 'onnx = "net.onnx"\ninputs = ["x.npy"]\nexpected = ["y.npy"]\n'
X = np.ones(4, np.float32)


def net(scale=1.0):
    """It gives back its input, unless `scale` spoils it."""
    graph = f"net (float[4] x) => (float[4] y) <float scale = {{{scale}}}> {{ y = Mul(x, scale) }}"
    return {"models/net/net.onnx": onnx_of(graph)}


def line(repo, changes):
    files = {
        "models/net/model.toml": MODEL,
        "models/net/x.npy": saved(np.save, X),
        "models/net/y.npy": saved(np.save, X),
    }
    first = repo.commit(files | net() | {"abreast.toml": CONFIG}, "Start")
    return [first, *(repo.commit(change, f"Step {at}") for at, change in enumerate(changes, 1))]


def arguments(commits, *more):
    return ["bisect", "--good", commits[0], "--bad", commits[-1], "--target", "cpu", "--model", "net", *more]


def culprits(answer):
    return [text.split(maxsplit=3)[3] for text in answer.splitlines() if text.startswith("### Culprit:")]


@pytest.mark.slow
@pytest.mark.engines
def test_a_wrong_output_is_traced_past_a_broken_commit_and_a_kill_and_the_checkout_is_left_alone(repo, cold_cache):
    broken = {"models/net/net.onnx": b"not a model"}
    commits = line(repo, [{}, {}, broken, net(), net(scale=2), {}])
    write(repo.root, {"models/net/model.toml": "edited, and not even TOML", "untracked.txt": ""})

    def state():
        return [repo.git(*ask) for ask in (["status", "--porcelain"], ["show-ref", "--head"], ["worktree", "list"])]

    before, command = state(), [sys.executable, "-m", "abreast", *arguments(commits)]
    with subprocess.Popen(command, cwd=repo.root, stderr=subprocess.PIPE, text=True, process_group=0) as first:
        assert any("stepped over" in said for said in first.stderr)
        os.killpg(first.pid, signal.SIGKILL)

    done = abreast(*arguments(commits), cwd=repo.root)
    assert culprits(done.stdout) == ["Step 5"] and "fails at check" in done.stdout
    assert f"- {commits[3][:7]}: it fails at" in done.stdout
    assert "First wrong: `y` (`Mul`), 100.0% off base." in done.stdout
    ran = [said.split()[1] for said in done.stderr.splitlines() if said.startswith("Running ")]
    assert commits[5][:7] in ran and not {commits[3][:7], commits[6][:7]} & set(ran)
    assert state() == before
    assert [*cold_cache.glob("scratch/*"), *cold_cache.glob("*/bisections/*")] == []


@pytest.mark.slow
@pytest.mark.engines
def test_a_terminated_bisection_leaves_no_clone_and_a_damaged_run_is_measured_again(repo, cold_cache):
    commits = line(repo, [net(scale=2), {}])
    command = [sys.executable, "-m", "abreast", *arguments(commits)]
    with subprocess.Popen(command, cwd=repo.root, stderr=subprocess.PIPE, text=True) as first:
        assert any(f"Running {commits[1][:7]}" in said for said in first.stderr)
        first.terminate()
        assert "Traceback" not in first.stderr.read()
    assert (first.returncode, list(cold_cache.glob("scratch/*"))) == (143, [])

    for kept in cold_cache.glob("*/bisections/*/*.json"):
        kept.write_bytes(kept.read_bytes()[:50])
    done = abreast(*arguments(commits), cwd=repo.root)
    assert culprits(done.stdout) == ["Step 1"] and "a kept run is damaged" in done.stderr


@pytest.mark.slow
def test_two_slowdowns_are_both_found_in_commits_from_before_the_config(repo):
    def lasting(milliseconds):
        return command_model("net", writes(step=milliseconds), RESULTS)

    changes = [lasting(1), {"a": ""}, lasting(4), config(), lasting(40), {"b": ""}]
    commits = [repo.commit(change, f"Step {at}") for at, change in enumerate(changes)]
    assert culprits(invoke(*arguments(commits), cwd=repo.root).stdout) == ["Step 2", "Step 4"]


@pytest.mark.slow
@pytest.mark.engines
def test_a_bad_end_that_is_not_worse_is_not_bisected(repo):
    done = invoke(*arguments(line(repo, [{"a": ""}, {"b": ""}]), "--metric", "outputs"), cwd=repo.root, status=2)
    assert "not confirmed to be worse" in done.stderr and "outputs: passed" in done.stderr
    assert done.stderr.count("Running ") == 1


def test_ends_in_the_wrong_order_and_an_unknown_target_are_refused_before_any_run(repo):
    commits = [repo.commit({"abreast.toml": CONFIG}), repo.commit({})]
    assert "is not an ancestor" in invoke(*arguments(commits[::-1]), cwd=repo.root, status=2).stderr
    said = invoke(*arguments(commits, "--target", "cpus"), cwd=repo.root, status=2).stderr
    assert 'Did you mean "cpu"?' in said and "Running" not in said


@pytest.mark.slow
@pytest.mark.parametrize(("cases", "model"), [("", "d"), ("", "d/x/cpu"), ("[cases.big]", "d/big:x/cpu")])
def test_a_figure_that_a_driver_names_is_traced(repo, cases, model):
    def figure(value):
        return {"figure.json": f'[{{"name": "x", "unit": "ms", "value": {value}}}]'}

    files = {
        "abreast.toml": 'suites = ["models"]\n[targets.cpu]\nengine = "command"\n',
        "models/d/model.toml": f'command = ["cp", "figure.json", "out.json"]\nresults = "out.json"\n{cases}\n',
    }
    changes = [files | figure(10), figure(20), {}]
    commits = [repo.commit(change, f"Step {at}") for at, change in enumerate(changes)]

    done = invoke(
        "bisect", "--good", commits[0], "--bad", commits[-1], "--target", "cpu", "--model", model, cwd=repo.root
    )
    assert culprits(done.stdout) == ["Step 1"]
    assert "stepped over" not in done.stderr
