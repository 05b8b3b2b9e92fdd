"""The main job, with no token and no server.

A scratch repository gets a pull request that moves a compile flag from one model to another. That speeds the first up
and slows the second down. abreast is told neither, and times all five models.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from abreast.git import IDENTITY, Repository

CONFIG = """\
suites = ["abreast:smoke"]

[targets.cpu]
engine = "iree"
threads = 1
# The flag moves code size too, and compile time by about a quarter. This demo is about latency.
min-effect.binary-size = 0.5
min-effect.compile-time = 1.0

[models.{portable}]
compile-flags = ["--iree-llvmcpu-target-cpu=generic"]
"""

DESCRIPTION = """\
Build the transformer for this CPU, and the convolutional net for any.

benchmarks: cpu
"""


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        repository = Repository(Path(folder, "repository"))
        repository.root.mkdir()
        repository.run("init", "--quiet")
        for branch, portable in (("main", "transformer"), ("change", "convnet")):
            repository.run("checkout", "--quiet", "-B", branch)
            (repository.root / "abreast.toml").write_text(CONFIG.format(portable=portable))
            repository.run("add", "abreast.toml")
            repository.run("commit", "--quiet", "--no-gpg-sign", "-m", f"Keep {portable} portable", env=IDENTITY)
        body = Path(folder, "description.md")
        body.write_text(DESCRIPTION)
        command = ["abreast", "try", "--base", "main", "--body-file", str(body), "--time-identical"]
        print(f"The pull request says:\n\n{DESCRIPTION}\n$ {' '.join(command)}", file=sys.stderr)
        env = {**os.environ, "ABREAST_CACHE": str(Path(folder, "cache"))}
        return subprocess.run([sys.executable, "-m", *command], cwd=repository.root, env=env, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
