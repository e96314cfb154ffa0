"""What a Loader knows of the built-in transforms."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from feedline.columns.chunks import Schema


class BuiltInTransform(ABC):
    """A transform that knows which columns it reads and adds, so that no others are gathered."""

    reads: tuple[str, ...]

    @abstractmethod
    def adds(self, schema: Schema) -> Schema:
        """The new columns, or a ValueError if they cannot be made from `schema`."""

    @abstractmethod
    def __call__(self, columns: Mapping[str, Any], rng: Any) -> dict[str, Any]: ...
