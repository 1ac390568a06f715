"""What becomes of the threads when a stream of work ends early."""

import threading

import pytest

from featsift.execution import parallel


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "threads", lambda: 2)


@pytest.mark.parametrize(
    "spread",
    [parallel.stream, lambda work, items: parallel.read_ahead(map(work, items))],
    ids=["stream", "read_ahead"],
)
def test_closing_unread_results_waits_for_no_thread_and_the_thread_still_ends(spread):
    """The garbage collector closes them, at moments when waiting for a thread would hang."""
    started, released, finished, threads = threading.Event(), threading.Event(), [], []

    def work(item):
        if item == 1:
            threads.append(threading.current_thread())
            started.set()
            released.wait(30)
            finished.append(item)
        return item

    results = spread(work, range(9))
    assert next(results) == 0
    assert started.wait(30)
    results.close()
    assert finished == []
    released.set()
    threads[0].join(30)
    assert (finished, threads[0].is_alive()) == ([1], False)


def test_no_work_is_left_running_when_a_piece_fails():
    started, threads = threading.Event(), []

    def work(item):
        threads.append(threading.current_thread())
        if item == 0:
            started.wait(30)
            raise LookupError
        started.set()

    with pytest.raises(LookupError):
        list(parallel.stream(work, range(9)))
    assert [thread for thread in threads if thread.is_alive()] == []


def test_only_the_last_running_piece_spreads_its_own_work(monkeypatch):
    monkeypatch.setattr(parallel, "threads", lambda: 1 if parallel.in_worker_thread() else 2)
    first_is_read = threading.Event()

    def work(item):
        if item == 1:
            first_is_read.wait(30)
        inner = set(parallel.stream(lambda _: threading.current_thread(), range(4)))
        return threading.current_thread() not in inner

    results = parallel.stream(work, range(2))
    assert next(results) is False
    first_is_read.set()
    assert list(results) == [True]
