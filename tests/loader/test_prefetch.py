import gc
import signal
import subprocess
import sys
import textwrap
import threading
from itertools import islice

import numpy as np
import pytest
from epochs import numbered, sequence_of
from twins import layouts as twin

import feedline as fl
from feedline.columns.column import Ragged
from feedline.loader import parallelism
from feedline.store.mapped import Mapped


def running():
    return [thread for thread in threading.enumerate() if thread.name.startswith("feedline")]


@pytest.fixture(params=[None, fl.by_block(block_rows=100, window_blocks=2)], ids=["plain", "block"])
def loader(request):
    gc.collect()
    yield fl.Loader(numbered(5000), 2, order=request.param)
    assert not running()


@pytest.fixture
def large_groups(monkeypatch):
    monkeypatch.setattr(parallelism, "GROUP_SECONDS", 100)


def test_threads_start_with_a_pass_and_end_with_its_last_batch(loader):
    assert not running()
    batches = iter(loader)
    next(batches)
    assert running()
    assert sum(1 for _ in islice(batches, len(loader) - 1)) == len(loader) - 1
    assert not running()


def test_threads_end_on_a_break(loader):
    for step, _ in enumerate(loader):
        if step == 9:
            break
    assert not running()


def test_threads_end_on_leaving_a_with_block(loader):
    batches = iter(loader)
    with loader:
        next(batches)
    assert not running() and list(batches) == []


def test_close_from_another_thread_ends_the_pass(loader):
    for delay in np.linspace(0, 0.01, 30):
        batches = loader.repeat()
        next(batches)
        closer = threading.Timer(delay, loader.close)
        closer.start()
        for _ in batches:
            pass
        closer.join()
        assert not running()


def test_an_iterator_may_be_collected_in_one_of_its_own_threads():
    dropped, collected = threading.Event(), threading.Event()

    def collect(columns):
        if columns["row"][0] == 1:
            dropped.wait()
            gc.collect()
            collected.set()

    gc.disable()
    try:
        cycle = [iter(fl.Loader(numbered(50), 1, outputs={"x": collect}))]
        cycle.append(cycle)
        next(cycle[0])
        del cycle
        dropped.set()
        collected.wait()
    finally:
        gc.enable()
    for thread in running():
        thread.join(30)
    assert not running()


@pytest.mark.parametrize("depth", [0, 1, 3])
@pytest.mark.parametrize("error", [ZeroDivisionError, SystemExit, StopIteration])
def test_an_error_is_raised_at_its_batch(large_groups, depth, error):
    def layout(columns):
        if columns["row"][0] == 300:
            raise error("at row 300")
        return columns["row"]

    loader, rows = fl.Loader(numbered(999), 2, outputs={"row": layout}, prefetch=depth), []
    with pytest.raises(RuntimeError if error is StopIteration else error) as caught:
        for batch in loader:
            rows += batch["row"].tolist()
    assert rows == list(range(300)) and loader.state_dict()["units"] == 300
    assert not running() and caught.traceback


@pytest.mark.parametrize(
    "options", [{}, {"multiple": 4, "terminal": 7, "side": "left"}, {"length": 3, "keep": "last"}]
)
def test_batches_that_are_padded_together_equal_the_twin(large_groups, options):
    lengths = np.random.default_rng(0).integers(0, 9, 999)
    outputs = {"row": "row", "x": fl.pad("items", fill=-1, **options)}
    for batch in fl.Loader(numbered(999, lengths), 2, shuffle=True, outputs=outputs, tail="pad"):
        rows = [[row] * lengths[row] for row in batch["row"].tolist()]
        assert tuple(part.tolist() for part in batch["x"]) == twin.pad(rows, fill=-1, **options)
    assert batch["valid"].tolist() == [True, False]


def test_a_row_too_long_to_pad_is_raised_at_its_batch(large_groups):
    data = numbered(999, 1 + (np.arange(999) == 601))
    loader = fl.Loader(data, 2, outputs={"row": "row", "x": fl.pad("items", length=1)})
    with pytest.raises(ValueError, match='row 601 of "items"'):
        sequence_of(loader)
    assert loader.step == 300


def test_a_damaged_row_is_raised_at_its_batch(large_groups):
    offsets = np.arange(1001)
    offsets[601] = 10**9
    chunk = {"row": np.arange(1000), "items": Ragged(np.arange(1000), offsets)}
    loader = fl.Loader(fl.Dataset(Mapped([chunk], "somewhere")), 2)
    with pytest.raises(fl.StoreError):
        sequence_of(loader)
    assert loader.step == 300


def test_large_batches_are_not_made_far_ahead():
    made = []

    def large(columns):
        made.append(columns)
        return {"nested": (np.empty(parallelism.GROUP_BYTES, np.uint8),)}

    loader = fl.Loader(numbered(200), 2, outputs={"x": large}, prefetch=3)
    assert all(len(made) <= delivered + 3 for delivered, _ in enumerate(loader, 1))


def python(code):
    start = "import numpy as np, feedline as fl\n"
    start += "data = fl.Dataset.from_arrays({'x': np.arange(10**5)})\n"
    command = [sys.executable, "-c", start + textwrap.dedent(code)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes)


def test_the_interpreter_exits_with_a_pass_under_way():
    code = """
        batches = fl.Loader(data, 4, shuffle=True).repeat()
        kept = [next(batches) for _ in range(50)]
    """
    with python(code) as child:
        assert child.communicate(timeout=60) == ("", "") and child.returncode == 0


def test_a_thread_may_go_on_iterating_after_the_main_thread_has_ended():
    code = """
        import threading
        def train():
            threading.main_thread().join()
            print(sum(len(batch["x"]) for batch in fl.Loader(data, 100)))
        threading.Thread(target=train).start()
    """
    with python(code) as child:
        assert child.communicate(timeout=60) == ("100000\n", "")


def test_a_forked_child_is_told_to_start_its_own_pass():
    code = """
        import os, warnings
        warnings.simplefilter("ignore")
        loader = fl.Loader(data, 100)
        batches = iter(loader)
        next(batches)
        if os.fork() == 0:
            try:
                list(batches)
            except RuntimeError as error:
                print(error, len(list(loader)))
        else:
            os.wait()
    """
    with python(code) as child:
        output, errors = child.communicate(timeout=60)
    assert output.endswith("Call iter(loader) again. 1000\n") and not errors


def test_ctrl_c_leaves_no_thread():
    code = """
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            for step, _ in enumerate(fl.Loader(data, 4, shuffle=True).repeat()):
                if step == 100:
                    print("running", flush=True)
        except KeyboardInterrupt:
            pass
        print(threading.active_count())
    """
    with python(code) as child:
        assert child.stdout.readline() == "running\n"
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60) == ("1\n", "")


@pytest.mark.memory
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_flat_over_a_thousand_epochs_and_a_kept_column_holds_no_other():
    code = """
        lengths = np.arange(1000) % 100
        items = fl.Ragged.from_lengths(np.ones(lengths.sum()), lengths)
        data = fl.Dataset.from_arrays({"items": items, "label": np.ones(1000, bool)})
        loader = fl.Loader(data, 200, shuffle=True)
        labels = []
        for epoch in loader.epochs(1100):
            labels += [batch["label"] for batch in loader]
            if epoch in (100, 1099):
                print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    with python(code) as child:
        early, late = map(int, child.communicate(timeout=120)[0].split())
    assert late - early < 8_000  # kB, of the 400,000 that went through
