"""`abreast lock`: record the digest of each URL that is written with none."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from abreast.api.benchmark import AnyBenchmark
from abreast.schema.files import write_atomic
from abreast.schema.settings.model import Download
from abreast.suite import listing
from abreast.suite.fetch import as_download, named_files
from abreast.suite.network import pins
from abreast.suite.values import stored_files


def lock(root: Path, targets: Sequence[str], globs: Sequence[str], update: bool) -> Iterator[str]:
    """It yields each change once that is in the file, so a download that fails loses no other's digest."""
    file = root / pins.LOCK_NAME
    locked = pins.read_lock(file)
    chosen = [benchmark for benchmark in listing.benchmarks(root, targets, globs, []) if not benchmark.options.skip]
    for url in _urls(chosen):
        if (update or url not in locked) and (digest := pins.present_digest(url)) != locked.get(url):
            change = "Updated" if url in locked else "Added"
            locked[url] = digest
            write_atomic(file, pins.lock_text(locked))
            yield f"{change} {url}"
    for url in sorted(locked.keys() - _urls(listing.benchmarks(root, [], [], []))):
        del locked[url]
        write_atomic(file, pins.lock_text(locked))
        yield f"Removed {url}"


def _urls(benchmarks: Iterable[AnyBenchmark]) -> list[str]:
    urls = set()
    for benchmark in benchmarks:
        for file, _ in (*named_files(benchmark), *stored_files(benchmark)):
            found = as_download(file)
            if isinstance(found, Download) and found.sha256 is None:
                urls.add(found.url)
    return sorted(urls)
