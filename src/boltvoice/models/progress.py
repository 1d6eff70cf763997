"""Progress of long work: a bar on a terminal, and otherwise a log line every few seconds."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from boltvoice.models.files import format_size

logger = logging.getLogger(__name__)

_WORTH_A_BAR_BYTES = 5_000_000
_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(action: str, total_bytes: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the bytes done so far. Silent unless the log shows INFO."""
    if total_bytes < _WORTH_A_BAR_BYTES or not logger.isEnabledFor(logging.INFO):
        yield lambda done: None
        return
    logger.info("%s (%s)", action, format_size(total_bytes))
    if sys.stderr is None or not sys.stderr.isatty():
        yield _lines(total_bytes)
        return

    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(action, total=total_bytes)
        yield lambda done: bar.update(task, completed=done)


@contextmanager
def counting(action: str, total: int) -> Iterator[Callable[[int], None]]:
    """Like `progress`, for work that is counted in pieces, such as replies or steps."""
    if not total or not logger.isEnabledFor(logging.INFO):
        yield lambda done: None
        return
    logger.info("%s", action)
    if sys.stderr is None or not sys.stderr.isatty():
        yield _lines(total)
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(action, total=total)
        yield lambda done: bar.update(task, completed=done)


def _lines(total: int) -> Callable[[int], None]:
    shown = time.monotonic()

    def show(done: int) -> None:
        nonlocal shown
        if time.monotonic() - shown >= _SECONDS_BETWEEN_LINES:
            shown = time.monotonic()
            logger.info("  %d%%", 100 * done // total)

    return show
