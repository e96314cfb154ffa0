"""A progress bar on standard error, where that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Give a function that advances the bar. `total` is None where it is not known."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield partial(bar.advance, bar.add_task(escape(description), total=total))
