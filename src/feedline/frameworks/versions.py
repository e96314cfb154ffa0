"""The oldest releases of other libraries that feedline is known to work with."""

import re
import sys

OLDEST = {
    "accelerate": (1, 10),
    "keras": (3, 10),
    "lightning": (2, 6),
    "pytorch_lightning": (2, 6),
    "ray": (2, 53),
    "transformers": (5, 0),
}


def refuse_old(package: str) -> None:
    """Raise if the imported `package` is too old. Older ones give other rows, without an error."""
    version, oldest = sys.modules[package].__version__, OLDEST[package]
    if tuple(map(int, re.findall(r"\d+", version))) < oldest:
        wanted = ".".join(map(str, oldest))
        raise ImportError(
            f"feedline needs {package} {wanted} or later, but {version} is installed. Run "
            f'pip install "{package}>={wanted}".'
        )
