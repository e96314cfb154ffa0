"""The check that test files and later days spell their values as the first files did."""

import pyarrow.compute as pc

from feedline.columns.meaning import NO_ZONE
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.vocabulary import Vocabulary, entries_of
from feedline.prepare.inputs import PrepareInput

_TRUTHS = {"true", "false"}


def check_spellings(fit: FittedPipeline, rows: PrepareInput) -> None:
    """Refuse what the steps would take without a word, but give other ids."""
    for name in fit.inputs & fit.seen.keys() & rows.schema.keys():
        zones = {fit.seen[name].meaning.zone, rows.schema[name].meaning.zone} - {None}
        if len(zones) > 1 and NO_ZONE in zones:
            raise ValueError(
                f'"{name}" has times with an offset or zone in some files and without in others, '
                "so their hours would differ. Give all of them one, or none."
            )
    for fitted in (own for own in fit.steps if isinstance(own.step, Vocabulary)):
        name, known = next(iter(fitted.state.inputs)), entries_of(fitted.state)[0].values
        if name in rows.schema and rows.schema[name].text and fit.seen[name].text:
            _check_truths(name, set(known[: len(_TRUTHS) + 1].to_pylist()), rows)


def _check_truths(name: str, known: set[str], rows: PrepareInput) -> None:
    """pandas writes True, Polars true and Excel TRUE, and a CSV's reader keeps all as text."""
    spelled = {value.lower(): value for value in known}
    for part in rows.values_of(name) if known and spelled.keys() <= _TRUTHS else ():
        for value in set(pc.unique(part).to_pylist()) - known:
            if value.lower() in spelled:
                raise ValueError(
                    f'"{name}" has "{value}", where the fit saw "{spelled[value.lower()]}". Spell '
                    f"them alike, or prepare all files again with --types {name}=bool and "
                    "--overwrite."
                )
