import threading

from abreast.timing import locks


def test_two_jobs_get_different_cores():
    with locks.reserve(1, among=[5, 4]) as first, locks.reserve(1, among=[5, 4]) as second:
        assert (first, second) == ([5], [4])


def test_a_job_waits_for_a_device_in_use_and_holds_nothing_meanwhile(monkeypatch):
    waiting, order = threading.Event(), []
    monkeypatch.setattr(locks.terminal, "log", lambda _: waiting.set())

    def second():
        with locks.reserve(1, ["gpu-1", "gpu-0"], among=[7]):
            order.append("second")

    thread = threading.Thread(target=second)
    with locks.reserve(0, ["gpu-0"]):
        thread.start()
        assert waiting.wait(60)
        with locks.reserve(1, ["gpu-1"], among=[7]):
            order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_a_core_is_borrowed_only_if_no_job_holds_it():
    with locks.reserve(1, among=[5]), locks.borrow([5, 4]) as first, locks.borrow([5, 4]) as second:
        assert (first, second) == (4, None)
