"""A real gloo job on loopback: killed in mid-epoch on two processes, and resumed on three."""

import json
import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.frameworks

JOB = """
import json, os, pathlib, signal, sys
from datetime import timedelta
import torch, torch.distributed as dist
import feedline as fl

folder, (rank, ranks, die_at) = pathlib.Path(sys.argv[1]), map(int, sys.argv[2:])
data = fl.Dataset.from_arrays({"row": range(101)})
made_too_early = fl.Loader(data, 4)
dist.init_process_group(
    "gloo", f"file://{folder}/meet{ranks}", timedelta(seconds=120), world_size=ranks, rank=rank
)
for call in (lambda: fl.Loader(data, 4), lambda: iter(made_too_early)):
    try:
        call()
    except ValueError as error:
        print(error, flush=True)
assert len(fl.Loader(data, 4, world_size=1)) == 26

loader = fl.Loader(data, 4, shuffle=True, rank=rank, world_size=ranks, to="torch")
checkpoint, seen = folder / "checkpoint.json", [[0] * 101, [0] * 101]
if checkpoint.exists():
    state, seen = json.loads(checkpoint.read_text())
    loader.load_state_dict(state)
seen = torch.tensor(seen)
for epoch in loader.epochs(2):
    for batch in loader:
        counts = torch.bincount(batch["row"], minlength=101)
        dist.all_reduce(counts)
        seen[epoch] += counts
        if loader.step == die_at:
            os.kill(os.getpid(), signal.SIGKILL)
        if rank == 0 and loader.step % 5 == 0:
            checkpoint.write_text(json.dumps([loader.state_dict(), seen.tolist()]))
dist.barrier()
dist.destroy_process_group()
"""


def run(folder, ranks, die_at):
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    jobs = [
        subprocess.Popen(
            [sys.executable, "-c", JOB, *map(str, (folder, rank, ranks, die_at))],
            env=os.environ | loopback,
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in range(ranks)
    ]
    try:
        outputs = [job.communicate(timeout=240)[0] for job in jobs]
    finally:
        for job in jobs:
            job.kill()
    assert all(out.count(f"torch.distributed runs {ranks} ranks") == 2 for out in outputs)
    return [job.returncode for job in jobs], json.loads((folder / "checkpoint.json").read_text())


def test_a_killed_job_resumes_on_more_processes_and_sees_every_row_once(tmp_path):
    codes, (state, seen) = run(tmp_path, 2, die_at=7)
    assert -signal.SIGKILL in codes and state["units"] == sum(seen[0]) == 40
    # 61 rows remain: five steps of 12 and one row, which cannot be a step of three ranks.
    codes, (state, seen) = run(tmp_path, 3, die_at=-1)
    assert codes == [0, 0, 0] and state["epoch"] == 2
    assert seen == [[1] * 101, [1] * 101]
