"""Running a user's real workflows under act, against the fake GitHub.

On start act contacts a public address, and it fetches any action that it has no copy of. So it runs only in a
network namespace that has nothing but loopback, with an empty environment and a dummy token.
"""

import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests import tools
from tests.github.fake import REPOSITORY

HOME = "upstream/abreast@" + "a" * 40  # Of another owner than the user's repository.
LABELS = ("ubuntu-latest", "self-hosted")
NEEDS_ACT = pytest.mark.needs("act", "uv", "unshare", "ip", "wheels")

_HERE = Path(__file__).parent
_PORT = 8080
_LINES_OF_A_STEP = 20


@dataclass
class Outcome:
    """Jobs go by their names, or by their ids where they have none."""

    results: dict = field(default_factory=dict)
    summaries: dict = field(default_factory=lambda: defaultdict(str))
    outputs: dict = field(default_factory=dict)
    lines: list = field(default_factory=list)

    @property
    def log(self):
        return "\n".join(self.lines)

    def expect(self, **results):
        """Exactly these jobs ran, and ended so. An underscore in a name stands for a space."""
        ran = {name: result for name, result in self.results.items() if name != "progress" and result != "skipped"}
        assert ran == {name.replace("_", " "): result for name, result in results.items()}, self._trouble()

    def _trouble(self):
        """What act itself and the failed steps have printed."""
        shown, printed = [], defaultdict(list)
        for line in self.lines:
            job = line.partition("]")[0]
            if job == "[None":
                shown.append(line)
            elif "⭐ Run" in line:
                printed[job].clear()
            elif "❌  Failure" in line:
                shown += [*printed.pop(job, [])[-_LINES_OF_A_STEP:], line]
            else:
                printed[job].append(line)
        return "\n".join([str(self.results), *shown])


class Act:
    def __init__(self, folder):
        """Builds abreast's wheel, for callers that install it from elsewhere than their own repository."""
        self.programs = {name: tools.program(name) for name in ("act", "uv", "unshare", "ip")}
        tools.require(["wheels"])
        self.folder = folder
        self.variables = {
            "PATH": tools.PATH,
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "ACT_DISABLE_VERSION_CHECK": "1",
            "ABREAST_CACHE": str(folder / "cache"),
            "ABREAST_LOCKS": str(folder / "locks"),
            "PIP_NO_INDEX": "1",
            "UV_CACHE_DIR": str(folder / "uv"),
            "UV_CONFIG_FILE": str(folder / "uv.toml"),
            "UV_PYTHON": sys.executable,
        }
        links = json.dumps([str(tools.WHEELS)])
        (folder / "uv.toml").write_text(f"offline = true\nno-index = true\nfind-links = {links}\n")
        build = [self.programs["uv"], "build", "--quiet", "--wheel", "--out-dir", folder / "dist", tools.ROOT]
        subprocess.run(build, env=self.variables, check=True)
        [self.wheel] = (folder / "dist").glob("*.whl")
        shutil.copytree(tools.ROOT / ".github", folder / "abreast/.github")
        used = re.findall(r"uses: ([\w-]+/([\w-]+)@\w+)", (tools.ROOT / ".github/workflows/abreast.yml").read_text())
        self.pins = {action: pin for pin, action in used}

    def run(self, world, event, workflow="abreast.yml", lost="", lasting=""):
        """`lost` is the matrix job whose runner goes away. `lasting` is a folder where a runner keeps all its files."""
        ours, theirs = socket.socketpair()
        with ours, tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            world.github.url = f"http://127.0.0.1:{_PORT}"
            given = event.variables(world.github, Path(scratch))
            given |= {"FAKE_REPOSITORY": world.repo.root, "FAKE_LOST_JOB": lost, "SHA_REF": event.commit}
            given["FAKE_LASTING"] = lasting
            isolated = [self.programs["unshare"], *tools.NETWORK_NAMESPACE, sys.executable, "-I", _HERE / "inside.py"]
            command = [*isolated, theirs.fileno(), self.programs["ip"], _PORT, *self._command(given, workflow, scratch)]
            with theirs:
                process = subprocess.Popen(
                    list(map(str, command)),
                    cwd=world.repo.root,
                    env=self.variables,
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                )
            with process:
                _, descriptors, _, _ = socket.recv_fds(ours, 100, 1)
                assert descriptors, process.stdout.read()
                with world.github.serving(socket.socket(fileno=descriptors[0])):
                    outcome = _follow(process.stdout, world.github, event.run["id"])
        world.github.end_run(event.run["id"], "failure" if "failure" in outcome.results.values() else "success")
        return outcome

    def _command(self, given, workflow, scratch):
        name, payload, token = (given.pop(f"GITHUB_{key}") for key in ("EVENT_NAME", "EVENT_PATH", "TOKEN"))
        has_pages = name == "workflow_dispatch" and workflow == "abreast-history.yml"
        copies = {HOME: self.folder / "abreast"} | {pin: _HERE / "stand-ins" / key for key, pin in self.pins.items()}
        return [
            *(self.programs["act"], name, "--json", "--eventpath", payload),
            *("--workflows", f".github/workflows/{workflow}", "--action-cache-path", f"{scratch}/actions"),
            *("--container-daemon-socket", "-", "--no-cache-server", "--artifact-server-addr", "127.0.0.1"),
            *("--action-offline-mode", "--no-skip-checkout", "--secret", f"GITHUB_TOKEN={token}"),
            *("--var", "ABREAST_DASHBOARD=true") * has_pages,
            *(f"--platform={label}=-self-hosted" for label in LABELS),
            *(f"--local-repository={pin}={folder}" for pin, folder in copies.items()),
            *(f"--env={key}={value}" for key, value in (given | {"GITHUB_REPOSITORY": REPOSITORY}).items()),
        ]


def _follow(stream, github, run):
    """Read act's log, and tell the fake GitHub what has become of each job."""
    outcome, faulty = Outcome(), set()
    for line in stream:
        entry = json.loads(line) if line.startswith("{") else {"msg": line}
        job = (entry.get("matrix") or {}).get("id") or entry.get("jobID")
        outcome.lines.append(f"[{job}] {entry['msg'].rstrip()}")
        if entry.get("stepResult") == "failure":
            faulty.add(job)
        if result := entry.get("jobResult"):
            # act gives every later job of a matrix the failure of an earlier one.
            outcome.results[job] = "success" if entry.get("matrix") and job not in faulty else result
            github.set_job(run, job, "completed", outcome.results[job])
        elif job and job not in outcome.results:
            github.set_job(run, job, "in_progress")
        if entry.get("command") == "summary":
            outcome.summaries[job] += entry["content"]
        elif entry.get("command") == "set-output":
            outcome.outputs[entry["name"]] = entry["arg"]
    return outcome
