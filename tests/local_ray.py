"""A real Ray cluster of two nodes that speaks to nothing but the loopback interface."""

import os
import secrets
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

STAY_ON_THIS_MACHINE = {
    # Despite its name, on Linux too: use loopback, and do not look for a route to the outside.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray reports that its reports are off, unless there is no address to report to.
    "RAY_USAGE_STATS_REPORT_URL": "",
    "AWS_EC2_METADATA_DISABLED": "true",
    "GLOO_SOCKET_IFNAME": "lo",
}
NODE = {
    "node_ip_address": "127.0.0.1",
    "num_cpus": 1,
    "num_gpus": 0,
    "resources": {"TPU": 0},  # a TPU that Ray found would be looked up in the cloud's metadata
    "object_store_memory": 100 << 20,
    "include_dashboard": False,
}


@contextmanager
def local_cluster():
    """Meanwhile RAY_ADDRESS names it. Import ray only inside, since it reads its settings once."""
    # Not pytest's folder: the path of a socket must be short.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        own = {
            "RAY_TMPDIR": folder,
            "RAY_worker_niceness": "0",  # or the workers starve on a busy machine
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
        }
        with mock.patch.dict(os.environ, STAY_ON_THIS_MACHINE | own):
            from ray._private.ray_constants import ENABLE_RAY_CLUSTER
            from ray.cluster_utils import Cluster

            assert not ENABLE_RAY_CLUSTER, "ray was imported before its settings were made"
            # Without this file the head asks each cloud's metadata address where it runs.
            Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
            cluster = Cluster()
            try:
                with mock.patch.dict(os.environ, HOME=folder):
                    cluster.add_node(**NODE)
                    cluster.add_node(**NODE)
                os.environ["RAY_ADDRESS"] = cluster.address
                yield cluster
            finally:
                cluster.shutdown()
