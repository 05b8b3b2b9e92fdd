GATE = "abreast / gate"


def test_an_older_pass_does_not_stand_while_a_labels_run_waits_or_after_it_is_cancelled(flow):
    opened = flow.open({"a.c": ""}, fork=True)
    assert flow.status(opened, "requested") == []
    flow.run(opened)
    labelled = flow.label("benchmarks:cpu")
    flow.github.end_run(labelled.run["id"], "action_required")
    assert flow.status(labelled, "requested") == [(GATE, "pending")]
    assert flow.status(opened) == [(GATE, "pending")]  # The first run's own event may come late.

    flow.github.end_run(labelled.run["id"], "cancelled")
    assert flow.status(labelled) == [(GATE, "error")]
    flow.latency = 30
    flow.run(flow.rerun(labelled))
    assert flow.status(labelled) == [(GATE, "failure")]
    assert flow.status(flow.rerun(labelled), "in_progress") == [(GATE, "pending")]
