"""What tests of every package share: the real command line, and scratch repositories."""

import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from abreast.git import IDENTITY, Repository


def abreast(*args, cwd=None, env=None, status=0):
    """Run the command line in a process of its own, and insist on its exit status."""
    done = subprocess.run(
        [sys.executable, "-m", "abreast", *map(str, args)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def write(root, files):
    """Write {relative path: text or bytes} under root. None deletes."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return Path(root)


@dataclass
class Repo:
    root: Path

    @classmethod
    def create(cls, root):
        root.mkdir(parents=True)
        made = cls(root)
        made.git("init", "--quiet", "--initial-branch=main")
        return made

    def git(self, *args):
        return Repository(self.root).run(*args, env=IDENTITY)

    def commit(self, files, message="Change"):
        write(self.root, files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")
