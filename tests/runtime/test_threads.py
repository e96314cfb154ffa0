import os
import signal
import threading
import time

import pytest

from feedline.runtime.threads import map_in_order, thread_count


@pytest.mark.parametrize("threads", [1, 3])
def test_results_and_errors_come_in_order(threads):
    def items():
        yield from range(5)
        raise OSError("late")

    def work(item):
        time.sleep(0.002 * (5 - item))
        return item

    found = []
    with pytest.raises(OSError, match="late"):
        found.extend(map_in_order(work, items(), threads))
    assert found == [0, 1, 2, 3, 4]


def test_closing_stops_the_work_and_ends_the_threads():
    stop, before = threading.Event(), set(threading.enumerate())
    results = map_in_order(lambda item: item and stop.wait(60), range(1000), 2, stop=stop)
    assert next(results) == 0
    results.close()
    assert set(threading.enumerate()) <= before


def test_ctrl_c_is_heard_beside_polars_own_handler():
    import polars  # noqa: F401

    stop = threading.Event()
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    finished = []
    with pytest.raises(KeyboardInterrupt):
        list(map_in_order(lambda _: finished.append(not stop.wait(30)), [0], 2, stop=stop))
    assert finished == [False]


@pytest.mark.parametrize(("quota", "cores"), [("max", 8), (250_000, 3), (5000, 1), (10**7, 8)])
def test_the_quota_of_a_container_limits_the_threads(tmp_path, monkeypatch, quota, cores):
    (tmp_path / "cpu.max").write_text(f"{quota} 100000\n")
    monkeypatch.setattr("feedline.runtime.threads.CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(8), raising=False)
    assert thread_count(None) == cores
