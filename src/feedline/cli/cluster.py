"""The flag --ray, and the connection that it asks for."""

import logging
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated

import typer

from feedline.runtime.errors import WrongArgument
from feedline.runtime.extras import import_extra

RayAddress = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT, auto or local."),
]


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """The cluster at `address`, if there is one, without Ray's own chatter."""
    if address is None:
        yield
        return
    named = re.fullmatch(r"auto|local|\[?([^/\[\]]+)]?:(\d{1,5})", address)
    if not named or int(named[2] or 0) > 65535:
        raise WrongArgument(
            f'--ray takes the head node\'s HOST:PORT, "auto" or "local", not "{address}". Ray Data '
            "does not run through ray:// or http://, so run the command on a node."
        )
    ray = import_extra("ray", "ray")
    import_extra("ray.data", "ray")
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if named[1]:  # Ray itself would go on trying for many minutes
            socket.create_connection((named[1], int(named[2])), timeout=10).close()
        connection = nullcontext() if ray.is_initialized() else ray.init(address, **quiet)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise ConnectionError(f"cannot join the Ray cluster at {address}: {error}") from error
    with connection:
        yield
