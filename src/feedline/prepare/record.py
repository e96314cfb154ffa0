"""What a prepared folder's pipeline was fitted on, as its `pipeline.json` keeps it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from typing import Any

from feedline.prepare.plan import Plan
from feedline.store.origin import Origin


@dataclass(frozen=True)
class FitRecord:
    """The settings of a fit, and the rows that it has `counted`: the first, then each update's."""

    plan: Plan
    counted: tuple[Origin, ...]

    @property
    def updates(self) -> int:
        return len(self.counted) - 1

    def to_json(self) -> dict[str, object]:
        return {"settings": asdict(self.plan), "counted": [o.to_json() for o in self.counted]}

    @classmethod
    def from_json(cls, described: dict[str, Any]) -> FitRecord:
        if "counted" not in described:
            return cls._upgraded(described)
        counted = tuple(map(Origin.from_json, described["counted"]))
        return cls(Plan(**described["settings"]), counted)

    @classmethod
    def _upgraded(cls, old: dict[str, Any]) -> FitRecord:
        """The releases 0.1 and 0.2 kept the first files apart from the updates."""
        first = {"rows": old["train"], "files": old.get("files", ())}
        known = old["settings"].keys() & {field.name for field in fields(Plan)}
        counted = tuple(map(Origin.from_version_1, [first, *old.get("updates", ())]))
        return cls(Plan(**{name: old["settings"][name] for name in known}), counted)
