"""Imports of the optional dependencies."""

import importlib
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    """Import `module`, or say which extra of feedline brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'this needs {error.name}, which is not installed. Install the "{extra}" extra: '
            f'pip install "feedline[{extra}]", or pip install ".[{extra}]" in a clone.',
            name=error.name,
        ) from error
