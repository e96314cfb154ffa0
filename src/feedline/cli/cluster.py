"""The flag --ray, and the connection that it asks for."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated

import typer

from feedline.errors import WrongArgument
from feedline.extras import import_extra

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
    if "://" in address or not (address in ("auto", "local") or ":" in address):
        raise WrongArgument(
            f'--ray takes the head node\'s HOST:PORT, "auto" or "local", not "{address}". Ray Data '
            "does not run through ray:// or http://, so run the command on a node."
        )
    ray = import_extra("ray", "ray")
    import_extra("ray.data", "ray")
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    with nullcontext() if ray.is_initialized() else ray.init(address, **quiet):
        yield
