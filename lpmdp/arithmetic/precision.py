"""The precision of ball arithmetic, which flint keeps for the whole process and not for each thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flint import ctx

_LOCK = threading.RLock()


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    """Compute with so many bits. Other threads wait, because they would reset the precision."""
    with _LOCK, ctx.workprec(bits):
        yield
