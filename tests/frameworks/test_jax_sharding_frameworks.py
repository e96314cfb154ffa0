"""Two JAX processes on loopback with two devices each, since devices are fixed at start-up."""

import os
import socket
import subprocess
import sys

import pytest

pytestmark = pytest.mark.frameworks


def check_one_process(jax, fl, data):
    mesh = jax.sharding.Mesh(jax.local_devices(), ("data",))
    options = {"to": "jax", "device": jax.NamedSharding(mesh, jax.P("data")), "world_size": 1}
    outputs = {"row": "row", "ids": "ids", "pad": fl.pad("ids"), "csr": fl.csr(20)}
    outputs |= {"coo": fl.coo(20), "jagged": fl.jagged("ids")}
    batch = fl.Loader(data, 4, outputs=outputs, **options).batch(0, 0)
    assert [shard.data.tolist() for shard in batch["row"].addressable_shards] == [[0, 1], [2, 3]]
    assert [shard.data.shape for shard in batch["pad"].values.addressable_shards] == [(2, 3)] * 2
    assert batch["ids"].offsets.tolist() == [0, 1, 3, 6, 7]
    for whole in (*batch["ids"], batch["csr"].data, batch["coo"].values, batch["jagged"].values):
        assert whole.is_fully_replicated and len(whole.devices()) == 2
    with pytest.raises(ValueError, match=r'shape \(3,\).*tail="pad"'):
        list(fl.Loader(data, 4, **options))
    assert len(list(fl.Loader(data, 4, tail="pad", **options))) == 5


def check_two_processes(jax, fl, data):
    from jax.experimental.multihost_utils import process_allgather

    mesh = jax.sharding.Mesh(jax.devices(), ("data",))
    outputs = {"row": "row", "ids": fl.pad("ids", length=3)}
    common = {"shuffle": True, "tail": "pad", "outputs": outputs}
    on_mesh = common | {"to": "jax", "device": jax.NamedSharding(mesh, jax.P("data"))}
    ranks = {"rank": jax.process_index(), "world_size": 2}
    for loader in (fl.Loader(data, 4, **on_mesh, **ranks), fl.Loader(data, 8, **on_mesh)):
        for batch, wanted in zip(loader, fl.Loader(data, 8, world_size=1, **common), strict=True):
            found = process_allgather(batch, tiled=True)
            assert found["row"].tolist() == wanted["row"].tolist()
            assert found["valid"].tolist() == wanted["valid"].tolist()
            assert found["ids"].values.tolist() == wanted["ids"].values.tolist()

    for local in ({}, {"to": "jax"}):
        with pytest.raises(ValueError, match=r"runs 2 processes.*rank=jax.process_index"):
            list(fl.Loader(data, 4, **local))
        assert len(list(fl.Loader(data, 4, **local, **ranks))) == 3

    for change, advice in [
        ({"outputs": None}, r"batch\['ids'\].*length="),
        ({"outputs": {"x": fl.pad("ids")}}, "'x' a length"),
        ({"tail": "keep"}, 'tail="pad"'),
        ({"batch_size": None, "order": fl.by_length("ids", budget=6)}, "in place of a budget"),
        ({"device": jax.NamedSharding(mesh, jax.P())}, "world_size=1"),
    ]:
        with pytest.raises(ValueError, match=advice):
            list(fl.Loader(data, **{"batch_size": 4} | on_mesh | ranks | change))


def test_a_sharding_gives_global_arrays():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    jobs = [subprocess.Popen([sys.executable, __file__, address, r], env=settings) for r in "01"]
    try:
        assert [job.wait(200) for job in jobs] == [0, 0]
    finally:
        for job in jobs:
            job.kill()


if __name__ == "__main__":
    import jax

    import feedline as fl

    address, rank = sys.argv[1:]
    jax.distributed.initialize(
        address,
        2,
        int(rank),
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
    )
    ids = [[row] * (1 + row % 3) for row in range(19)]
    data = fl.Dataset.from_arrays({"row": range(19), "ids": ids})
    check_one_process(jax, fl, data)
    check_two_processes(jax, fl, data)
