"""The one exception that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and needs no traceback."""


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Puts a file, a line or a topic before the message of any `InputError` from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
