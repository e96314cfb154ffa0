import os
import threading

import numpy as np
import pytest
from epochs import numbered

import feedline as fl
from feedline.loader import parallelism
from feedline.loader.parallelism import Parallelism, cores_of_rank


@pytest.fixture
def machine(monkeypatch):
    def set_up(usable, **variables):
        for name in ("LOCAL_WORLD_SIZE", *parallelism.BINDING_LAUNCHERS):
            monkeypatch.delenv(name, raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(os, "cpu_count", lambda: 64)
        monkeypatch.setattr(parallelism, "thread_count", lambda threads: threads or usable)

    return set_up


@pytest.mark.parametrize(
    ("usable", "world_size", "variables", "share"),
    [
        (64, 1, {}, 64),
        (64, 4, {}, 16),
        (64, 256, {}, 8),
        (4, 8, {}, 2),
        (1, 8, {}, 1),
        (64, 256, {"LOCAL_WORLD_SIZE": "4"}, 16),
        (64, 256, {"LOCAL_WORLD_SIZE": "1"}, 64),
        (64, 1, {"LOCAL_WORLD_SIZE": "4"}, 16),
        (64, 2, {"LOCAL_WORLD_SIZE": ""}, 32),
        (64, 2, {"LOCAL_WORLD_SIZE": "0"}, 32),
        (16, 8, {"LOCAL_WORLD_SIZE": "4", "SLURM_STEP_TASKS_PER_NODE": "1(x2)"}, 4),
        (16, 4, {"SLURM_STEP_TASKS_PER_NODE": "1"}, 4),
        (64, 11, {"SLURM_STEP_TASKS_PER_NODE": "4(x2),3"}, 16),
        (10, 11, {"SLURM_STEP_TASKS_PER_NODE": "4(x2),3"}, 10),
        (32, 16, {"OMPI_COMM_WORLD_LOCAL_SIZE": "4", "SLURM_STEP_TASKS_PER_NODE": "1"}, 16),
        (64, 16, {"MPI_LOCALNRANKS": "2"}, 32),
    ],
)
def test_the_ranks_of_a_machine_share_its_cores(machine, usable, world_size, variables, share):
    machine(usable, **variables)
    assert cores_of_rank(world_size) == share


@pytest.mark.parametrize(
    ("threads", "prefetch", "seconds", "megabytes", "wanted"),
    [
        (None, None, 20e-6, 0, (16, 2)),
        (None, None, 310e-6, 1, (16, 6)),
        (None, None, 0.01, 20, (16, 17)),
        (None, None, 0.1, 100, (16, 5)),
        (None, None, 1, 1000, (16, 2)),
        (None, 1, 0.01, 20, (1, 1)),
        (None, 40, 20e-6, 0, (16, 40)),
        (1, None, 0.01, 20, (1, 2)),
        (24, None, 20e-6, 0, (24, 25)),
        (3, 8, 0.01, 20, (3, 8)),
        (3, 0, 0.01, 20, (0, 0)),
    ],
)
def test_threads_and_tasks_ahead(machine, threads, prefetch, seconds, megabytes, wanted):
    machine(16)
    chosen = Parallelism(threads, prefetch)
    chosen.record(seconds, megabytes << 20)
    most = chosen.most_threads(1)
    assert (most, chosen.depth(most)) == wanted


@pytest.mark.parametrize("threads", [None, 6])
def test_large_batches_are_made_by_all_threads_at_once(machine, threads):
    machine(6)
    together = threading.Barrier(6, timeout=30)

    def large(columns):
        if 6 <= columns["row"][0] < 12:
            together.wait()
        return np.ones(4 << 20, np.uint8).cumsum(dtype=np.uint8)

    loader = fl.Loader(numbered(14), 1, outputs={"x": large}, threads=threads)
    assert sum(1 for _ in loader) == 14 and not together.broken


@pytest.mark.parametrize("order", [None, fl.by_block(block_rows=100, window_blocks=2)])
def test_batches_do_not_depend_on_the_threads(order):
    def noisy(columns, rng):
        return {"row": columns["row"] + rng.random(len(columns["row"]))}

    def epoch(**options):
        loader = fl.Loader(numbered(999), 7, shuffle=True, order=order, transform=noisy, **options)
        return [batch["row"].tolist() for batch in loader]

    assert epoch(prefetch=0) == epoch() == epoch(threads=16) == epoch(threads=1, prefetch=5)
