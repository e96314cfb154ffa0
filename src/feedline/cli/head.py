from typing import Annotated

import typer

from feedline.cli.output import JsonFlag, print_json, print_table
from feedline.cli.source import ReadingFlags, Sources, reads
from feedline.dataset import Dataset
from feedline.survey.columns import plain_values

MOST_SHOWN = 10


@reads
def head(
    sources: Sources,
    reading: ReadingFlags,
    rows: Annotated[int, typer.Option("--rows", "-n", min=0, help="How many rows.")] = 5,
    json: JsonFlag = False,
) -> None:
    """Show the first rows as they are read. With --json, whole and one a line."""
    data = Dataset(reading.open(sources).collect(rows)[0])
    columns = {name: plain_values(data[name]) for name in data.schema}
    for row in range(len(data)):
        if json:
            print_json({name: values[row] for name, values in columns.items()})
        else:
            print(f"row {row}")
            print_table((f"  {name}", _shortened(values[row])) for name, values in columns.items())


def _shortened(value: object) -> str:
    if not isinstance(value, list):
        return repr(value)
    rest = f", ... {len(value):,} in all" if len(value) > MOST_SHOWN else ""
    return f"[{', '.join(map(_shortened, value[:MOST_SHOWN]))}{rest}]"
