"""Print feedline beside each peer: `python -m benchmarks [NAME ...] [--files FOLDER]`.

Each `bench_*` function of a module here takes the folder of workloads and yields rows.
A module that sets `ONLY_WHEN_NAMED` is too long for a run of all.
"""

from __future__ import annotations

import argparse
import importlib
import json
import pkgutil
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import Row, all_rows


def run(names: list[str], folder: Path) -> Iterator[Row]:
    for found in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if found.name == "__main__":
            continue
        if not names or any(name.partition(".")[0] == found.name for name in names):
            module = importlib.import_module(f"benchmarks.{found.name}")
            if not names and getattr(module, "ONLY_WHEN_NAMED", False):
                continue
            for attribute, bench in vars(module).items():
                full = f"{found.name}.{attribute.removeprefix('bench_')}"
                if attribute.startswith("bench_") and (not names or {found.name, full} & {*names}):
                    # In a process of its own, so that no earlier peer's threads or memory remain.
                    with ProcessPoolExecutor(1, get_context("spawn")) as process:
                        yield from process.submit(all_rows, bench, folder).result()


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def line(row: Row) -> str:
    ratio = None if row.theirs is None else row.ours / row.theirs
    goal = ""
    if row.target is not None and ratio is not None:
        goal = f"at least {row.target:g}x" + ("" if ratio >= row.target else ", **missed**")
    elif row.limit is not None:
        goal = f"at most {figure(row.limit)}" + ("" if row.ours <= row.limit else ", **missed**")
    cells = [
        row.task,
        row.unit,
        figure(row.ours),
        row.peer,
        figure(row.theirs),
        figure(ratio),
        goal,
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="modules, or module.bench; all by default")
    parser.add_argument("--files", type=Path, default=Path("build/workloads"))
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    arguments = parser.parse_args()
    print("| task | unit | feedline | peer | peer's | ratio | target |\n" + "|---" * 7 + "|")
    rows = []
    for row in run(arguments.names, arguments.files):
        print(line(row), flush=True)
        rows.append(row._asdict())
        if arguments.json:  # after each row, since a later peer may fail
            arguments.json.write_text(json.dumps(rows, indent=1))
    if not rows:
        parser.error(f"no benchmark is named {' or '.join(arguments.names)}")


if __name__ == "__main__":
    main()
