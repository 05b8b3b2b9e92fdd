"""The checkouts of `abreast try`: head as the user sees it, and base with the ignored files that it needs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from abreast import terminal
from abreast.commands.lending import Lender
from abreast.git import Repository
from abreast.schema.errors import AbreastError
from abreast.schema.files import read_text
from abreast.schema.gate import GatePolicy
from abreast.schema.settings.config import CONFIG_NAME, Config, read_config
from abreast.sides.checkout import Checkout
from abreast.sides.links import mend_links
from abreast.sides.loans import Loan, Loans
from abreast.sides.snapshot import snapshot
from abreast.suite import toml_edit
from abreast.suite.named import Named, named_by

_NAMED = 3


@dataclass(frozen=True)
class Copies:
    repository: Repository  # Head's clone. It has both commits, and takes whatever is fetched.
    config: Config
    sides: dict[str, Checkout]
    are_the_same: bool = False


def copy_sides(source: Repository, config: Config, base: str | None, settings: Sequence[str], home: Path) -> Copies:
    root = source.root
    (home / ".gitignore").write_text("*\n")  # The cache may lie in the working tree.
    clone = snapshot(source, home / "head")
    mend_links(clone.root, root)
    lender, named = Lender(root, clone.root), named_by(config, root, settings)
    wanted = lender.loans(named, root)
    own_config = Loan(Path(CONFIG_NAME), Path(CONFIG_NAME), for_setup=True)
    of_head = Loans(root, clone.root, [own_config, *wanted])
    sides = {"head": Checkout(clone.root, clone.resolve("HEAD"), copy_of=root, loans=of_head)}
    are_the_same = False
    if base:
        folder = source.copy_to(home / "base", base).root
        mend_links(folder, root)
        for_base = lender.without_kernels(wanted, named, root)
        of_base = Loans(root, folder, _with_its_own(for_base, lender, root, folder, settings))
        of_base.place()
        sides["base"] = Checkout(folder, base, copy_of=root, loans=of_base)
        are_the_same = sides["head"].commit == base and for_base == wanted
        shared = [*(loan.path for loan in of_base.placed if loan.is_code), *_code_outside(named, root)]
        if shared:
            terminal.log(f"Git has no version of {_some(shared)} for base, so no failure is excused as base's too.")
            config = _excuse_no_failure(config, folder)
    of_head.place()
    if of_head.placed:
        terminal.log(f"Using what git ignores: {_some([loan.path for loan in of_head.placed])}.")
    return Copies(clone, config, sides, are_the_same)


def _with_its_own(loans: list[Loan], lender: Lender, root: Path, folder: Path, settings: Sequence[str]) -> list[Loan]:
    """Base's config and models may name files that head's no longer do, such as earlier weights."""
    meanwhile = Loans(root, folder, loans)
    meanwhile.place()  # Some of its models may be among them.
    try:
        named = named_by(read_config(folder / CONFIG_NAME), folder, settings)
    except AbreastError:
        return loans  # The run says why base has no usable config.
    finally:
        meanwhile.withdraw()
    known = {loan.path for loan in loans}
    more = [loan for loan in lender.loans(named, folder) if loan.path not in known]
    return lender.without_kernels([*loans, *more], named, folder)


def _code_outside(named: Named, root: Path) -> list[Path]:
    """Models, kernels and modules that lie outside the repository, and so are the same for both sides."""
    places = {Path(os.path.realpath(path)) for path in named.model_folders | named.import_roots}
    places |= {Path(os.path.realpath(path)) for path in named.kernels if path.is_relative_to(root)}
    return sorted(place for place in places if not place.is_relative_to(root))


def _excuse_no_failure(config: Config, base: Path) -> Config:
    """The gate's policy is that of base's config, or else head's."""
    try:
        before = read_config(base / CONFIG_NAME)
    except AbreastError:
        return config.model_copy(update={"gate": _stricter(config.gate)})
    file = base / CONFIG_NAME
    text = toml_edit.with_value(read_text(file), ["gate"], ["fail-on"], _stricter(before.gate).fail_on)
    file.unlink()  # It may be a link to one of the user's own files.
    file.write_text(text, encoding="utf-8")
    return config


def _stricter(policy: GatePolicy) -> GatePolicy:
    if "failure" not in policy.fail_on or "shared-failure" in policy.fail_on:
        return policy
    return policy.model_copy(update={"fail_on": [*policy.fail_on, "shared-failure"]})


def _some(paths: Sequence[Path]) -> str:
    names = ", ".join(map(str, paths[:_NAMED]))
    if len(paths) > _NAMED:
        return f"{names} and {len(paths) - _NAMED} more"
    return names
