"""Which cores a benchmark gets: whole physical cores, with each instance inside one NUMA node."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from abreast.api.benchmark import AnyBenchmark
from abreast.schema.settings.variants import Variant
from abreast.sides import machine

_DRIVER_THREADS = 3  # IREE's for CUDA and HIP start two, and one of them spins.


@dataclass(frozen=True)
class Cpu:
    """A hardware thread."""

    number: int
    node: int
    core: str  # Threads of one physical core share this.


@cache
def topology() -> list[Cpu]:
    """The CPUs that this process may use."""
    return read_topology(Path("/sys/devices/system/cpu"), machine.cores())


def read_topology(root: Path, numbers: Iterable[int]) -> list[Cpu]:
    """Where the system does not tell, each CPU is a core of node 0."""
    cpus = []
    for number in numbers:
        node = next((int(path.name[4:]) for path in root.glob(f"cpu{number}/node[0-9]*")), 0)
        siblings = root / f"cpu{number}/topology/thread_siblings_list"
        cpus.append(Cpu(number, node, siblings.read_text().strip() if siblings.exists() else str(number)))
    return cpus


def demand_of(benchmark: AnyBenchmark) -> Variant:
    """Its variant, with the threads that a GPU's driver adds as far as the machine has cores for them."""
    variant = benchmark.variant
    if benchmark.device == "cpu":
        return variant
    threads = min(variant.threads + _DRIVER_THREADS, len(topology()) // variant.instances)
    return variant.model_copy(update={"threads": max(variant.threads, threads)})


def claim(variants: Sequence[Variant], cpus: Sequence[Cpu], near: int | None = None) -> tuple[int, list[int]]:
    """How many CPUs to reserve for sides that take turns on them, and all the CPUs, best first. `near` is a node."""
    variant = max(variants, key=lambda variant: variant.threads * variant.instances)
    count, order = variant.threads * variant.instances, _best_first(cpus, variant.threads)
    order.sort(key=lambda cpu: cpu.node != near)
    if not any(side.bind == "node" for side in variants):
        return count, [cpu.number for cpu in order]
    nodes = {cpu.node for cpu in order[:count]}
    order.sort(key=lambda cpu: cpu.node not in nodes)
    return max(count, sum(cpu.node in nodes for cpu in cpus)), [cpu.number for cpu in order]


def divide(reserved: Sequence[int], variant: Variant, cpus: Sequence[Cpu]) -> list[Sequence[int]]:
    """The CPUs of each instance. An empty list leaves it unbound."""
    if variant.bind == "none":
        return [[]] * variant.instances
    order = _best_first([cpu for cpu in cpus if cpu.number in reserved], variant.threads)
    if len(order) < variant.threads * variant.instances:
        return [sorted(reserved)] * variant.instances
    shares = [order[at * variant.threads : (at + 1) * variant.threads] for at in range(variant.instances)]
    if variant.bind == "node":
        shares = [[cpu for cpu in order if cpu.node in {own.node for own in share}] for share in shares]
    return [sorted(cpu.number for cpu in share) for share in shares]


def own_cores(reserved: Sequence[int], variant: Variant, cpus: Sequence[Cpu]) -> list[Sequence[int]]:
    """For an engine that pins its threads itself: the part of each instance's CPUs that no other instance gets."""
    return divide(reserved, variant.model_copy(update={"bind": "cores"}) if variant.bind == "node" else variant, cpus)


def neighbours(core: int, cpus: Sequence[Cpu]) -> list[int]:
    """The CPUs of the other physical cores in its NUMA node, best first. What they allocate is as near to it."""
    [own] = [cpu for cpu in cpus if cpu.number == core]
    return [cpu.number for cpu in _best_first(cpus, 1) if cpu.node == own.node and cpu.core != own.core]


def describe(shares: Sequence[Sequence[int]], cpus: Sequence[Cpu]) -> str:
    """Such as "4,5 (node 0); 12,13 (node 1)"."""

    def words(share: Sequence[int]) -> str:
        nodes = sorted({cpu.node for cpu in cpus if cpu.number in share})
        return f"{','.join(map(str, share))} (node {','.join(map(str, nodes))})"

    return "; ".join(map(words, shares))


def _best_first(cpus: Sequence[Cpu], threads: int) -> list[Cpu]:
    """A core's second thread comes after every first one, and what is left of a node after all that fills instances."""
    seen: Counter[str] = Counter()
    tiers: dict[int, dict[int, list[Cpu]]] = defaultdict(lambda: defaultdict(list))
    for cpu in sorted(cpus, key=lambda cpu: cpu.number):
        # The first core takes most interrupts, so it comes last.
        tiers[seen[cpu.core]][cpu.node].insert(0, cpu)
        seen[cpu.core] += 1
    order: list[Cpu] = []
    for _, by_node in sorted(tiers.items()):
        nodes = [(own, len(own) - len(own) % threads) for _, own in sorted(by_node.items(), reverse=True)]
        order += [cpu for own, whole in nodes for cpu in own[:whole]]
        order += [cpu for own, whole in nodes for cpu in own[whole:]]
    return order
