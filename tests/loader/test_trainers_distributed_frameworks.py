"""Lightning, Hugging Face's Trainer and Accelerate on two gloo processes, which this file is."""

import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from pages import BLOCK, ROOT

pytestmark = pytest.mark.frameworks


def test_trainers_resume_on_two_processes_and_shard_once(tmp_path):
    settings = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "0",
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "PYTHONPATH": str(ROOT / "tests"),
    }
    jobs = [
        subprocess.Popen(
            [sys.executable, __file__, tmp_path], env=settings | {"RANK": rank, "LOCAL_RANK": rank}
        )
        for rank in "01"
    ]
    try:
        assert [job.wait(220) for job in jobs] == [0, 0]
    finally:
        for job in jobs:
            job.kill()


def run_rank(folder, rank):
    import accelerate
    import torch.distributed
    from epochs import batches_of
    from test_trainers_frameworks import Recorder, fit, new_loader, train_with_transformers

    torch.distributed.init_process_group(
        "gloo", f"file://{folder}/meet", timedelta(seconds=120), world_size=2, rank=rank
    )

    def own_loader():
        return new_loader(rank=rank, world_size=2)

    plain = own_loader()
    wanted = [rows for _ in plain.epochs(3) for rows in batches_of(plain)]

    for name, make in [("bare", own_loader), ("wrapped", lambda: own_loader().as_dataloader())]:
        whole, options = Recorder(make), {"devices": 2, "strategy": "ddp"}
        saved = fit(whole, folder / name, **options)
        assert whole.seen == wanted
        for path, done in list(saved.items())[:4]:
            resumed = Recorder(make)
            fit(resumed, checkpoint=path, **options)
            assert resumed.seen == wanted[done:], (name, path.name)

    assert train_with_transformers(own_loader, folder / "run") == wanted
    for done in (2, 3):
        assert train_with_transformers(own_loader, folder / "run", done) == wanted[done:]

    accelerator, loader = accelerate.Accelerator(cpu=True), own_loader()
    assert accelerator.num_processes == 2
    accelerator.register_for_checkpointing(loader)
    for _ in loader:
        if loader.step == 1:
            accelerator.save_state(folder / "state")
    accelerator.wait_for_everyone()
    accelerator.load_state(folder / "state")
    assert batches_of(loader) == wanted[1:2]
    with pytest.raises(ValueError, match="out of prepare"):
        accelerator.prepare(loader.as_dataloader())
    dispatching = {"put_on_device": True, "dispatch_batches": True}
    with pytest.raises(ValueError, match="out of prepare"):
        list(accelerate.data_loader.prepare_data_loader(loader.as_dataloader(), **dispatching))
    check_seeds(rank)
    page = (ROOT / "docs" / "trainers.md").read_text().partition("## Exact evaluation")[2]
    os.chdir(folder)
    os.environ["ACCELERATE_USE_CPU"] = "true"
    exec("\n".join(code for _, code in BLOCK.findall(page)), {"__name__": "recipes"})
    torch.distributed.destroy_process_group()


def check_seeds(rank):
    from epochs import numbered

    import feedline as fl
    from feedline.loader import ranks

    def first_pass(rows, seed, shuffle=True):
        return list(
            fl.Loader(numbered(rows), 2, shuffle=shuffle, seed=seed, rank=rank, world_size=2)
        )

    for seed in range(3):  # a new loader each epoch
        first_pass(20, seed)
    first_pass(20, rank, shuffle=False)
    for _ in range(2):
        with pytest.raises(ValueError, match="same seed on all ranks"):
            first_pass(20, 42 + rank)
    first_pass(20, 42 + 7)
    ranks.SEED_SECONDS = 0.1
    if rank == 0:  # A pass on one rank alone does not hang.
        first_pass(30, 0)


if __name__ == "__main__":
    run_rank(Path(sys.argv[1]), int(os.environ["RANK"]))
