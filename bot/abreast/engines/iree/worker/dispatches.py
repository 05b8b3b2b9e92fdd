"""A program's dispatches, from further runs of the compiler. None of these makes the module that is measured."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from abreast.engines.iree.worker import compiler, locations
from abreast.engines.iree.worker.tasks import Dispatch, Dispatches, Unit
from abreast.worker import Context

_LISTING = (
    *("--compile-to=stream", "--mlir-print-debuginfo", "--mlir-print-local-scope"),
    *("--mlir-elide-elementsattrs-if-larger=8", "--mlir-elide-resource-strings-if-larger=64"),
)
_RESOURCES = b"\n{-#"
_TOP_LEVEL = re.compile(r"^  (?=\w+\.\w)", re.MULTILINE)
# The location of the call. Those inside an executable belong to the first of its callers.
_DISPATCH = re.compile(r'stream\.cmd\.dispatch .*?::@"?([\w$.-]+)(?:.*\n)+?\s*\}.*? loc(\(.*)')


def listed(units: Sequence[Unit], function: str, context: Context) -> Dispatches:
    found: list[Dispatch] = []
    tool, nodes = compiler.tool_of(context), Counter[str]()
    for unit in units:
        source, listing = context.stage / unit.source, context.out / "stream.mlir"
        compiler.run_compiler([str(tool), source.name, *unit.flags, *_LISTING, "-o", str(listing)], source.parent)
        found += _dispatches_in(listing.read_text(errors="replace"), function)
        listing.unlink()
        nodes += locations.nodes_by_layer(source.read_text(errors="replace"))
    return Dispatches(found, dict(nodes))


def _dispatches_in(listing: str, function: str) -> Iterator[Dispatch]:
    for definition in _TOP_LEVEL.split(listing):
        # An initializer runs only once, at loading.
        if definition.startswith("util.func") and f"@{function}" in definition.partition("(")[0]:
            for name, location in _DISPATCH.findall(definition):
                layer, _ = locations.named_in(location) or ("", "")
                yield Dispatch(name, layer, locations.line_in(location))


def compile_apart(units: Sequence[Unit], context: Context) -> None:
    tool = str(compiler.tool_of(context))
    for position, unit in enumerate(units):
        source, folder = context.stage / unit.source, context.stage / f"benchmarks-{position}"
        whole = context.stage / "configured.mlir"
        dump = [f"--iree-hal-dump-executable-benchmarks-to={folder}", "--compile-to=executable-configurations"]
        compiler.run_compiler([tool, source.name, *unit.flags, *dump, "-o", str(whole)], source.parent)
        resources = b"".join(whole.read_bytes().partition(_RESOURCES)[1:])
        for file in sorted(folder.glob("*.mlir")):
            text = file.read_bytes()
            if b"dense_resource<" in text and _RESOURCES not in text:  # The compiler leaves their values out.
                file.write_bytes(text + resources)
            module = context.out / f"{position}-{file.stem}.vmfb"
            compiler.run_compiler([tool, str(file), *unit.flags, "-o", str(module)], source.parent)
