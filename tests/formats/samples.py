"""Small files in the shapes that other tools write."""

import json


def save(folder, content, name="results.json"):
    path = folder / name
    path.write_text(json.dumps(content))
    return path


def custom(*entries):
    return [dict(zip(("name", "value", "unit", "range"), entry, strict=False)) for entry in entries]


def google(*runs, cache=32768):
    return {"context": {"num_cpus": 2, "caches": [{"level": 1, "size": cache}]}, "benchmarks": list(runs)}


def iteration(name, time, unit="ns", **more):
    return {"name": name, "run_name": name, "run_type": "iteration", "real_time": time, "time_unit": unit, **more}


def aggregate(name, kind, time):
    more = {"run_name": name, "run_type": "aggregate", "aggregate_name": kind, "repetitions": 10}
    return iteration(f"{name}_{kind}", time) | more


def pytest_benchmark(cpu="AMD EPYC 7763", **stats):
    return {
        "machine_info": {"system": "Linux", "cpu": {"brand_raw": cpu, "count": 2}},
        "commit_info": {"id": "9d55ab0"},
        "benchmarks": [{"name": "test_fib", "fullname": "bench.py::test_fib", "stats": stats}],
    }


def hyperfine(*times, codes=None):
    run = {"command": "sleep 0.1", "mean": sum(times) / len(times), "stddev": None, "times": list(times)}
    return {"results": [run | {"exit_codes": codes or [0] * len(times)}]}


def torchbench(**metrics):
    return {"name": "cpu", "environ": {"pytorch_git_version": "de11145"}, "metrics": metrics}
