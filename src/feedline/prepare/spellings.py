"""The check that test files and later days spell true and false as the first files did."""

import pyarrow.compute as pc

from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.vocabulary import Vocabulary, entries_of
from feedline.prepare.inputs import PrepareInput

_TRUTHS = {"true", "false"}
_MOST_SPELLINGS = 16


def check_spellings(fit: FittedPipeline, rows: PrepareInput) -> None:
    """Refuse a value that would be unknown only because of its letter case."""
    for fitted in (own for own in fit.steps if isinstance(own.step, Vocabulary)):
        name, known = next(iter(fitted.state.inputs)), entries_of(fitted.state)[0].values
        if name in rows.schema and rows.schema[name].text and fit.seen[name].text:
            _check_truths(name, set(known[:_MOST_SPELLINGS].to_pylist()), rows)


def _check_truths(name: str, known: set[str], rows: PrepareInput) -> None:
    """pandas writes True, Polars true and Excel TRUE, and a CSV's reader keeps all as text."""
    spelled = {value.lower(): value for value in known}
    for part in rows.values_of(name) if known and spelled.keys() <= _TRUTHS else ():
        for value in set(pc.unique(part).to_pylist()) - known:
            if value.lower() in spelled:
                raise ValueError(
                    f'"{name}" has "{value}", where the fit has "{spelled[value.lower()]}". Spell '
                    f"them alike, or prepare all files again with --types {name}=bool and "
                    "--overwrite."
                )
