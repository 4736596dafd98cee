"""A bar for work that is a few long calls."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_FORMAT = "{desc}: {n}/{total} |{bar:20}| {elapsed}"


@contextmanager
def stages(count: int) -> Iterator[Callable[[str], None]]:
    """Gives a function that begins the next. The clock runs on while one lasts."""
    # A log gets a line only from work that is slow.
    interval = 0.5 if sys.stderr.isatty() else 10
    done = threading.Event()
    with tqdm(total=count, bar_format=_FORMAT, delay=interval, miniters=0, leave=False) as bar:

        def tick() -> None:
            while not done.wait(interval):
                bar.update(0)

        def begin(stage: str) -> None:
            bar.n += bool(bar.desc)
            bar.set_description_str(stage, refresh=False)

        (ticker := threading.Thread(target=tick)).start()
        try:
            yield begin
        finally:
            done.set()
            ticker.join()
