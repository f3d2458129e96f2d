"""The errors that a user can put right. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches


class AbsynthError(ValueError):
    """Something is wrong with the input or the machine; the message says what.

    It is a `ValueError` so that, raised while a section is validated, it is reported at that section's line.
    """


@dataclass(frozen=True, order=True)
class Diagnostic:
    """One mistake in a scene. `line` is 0 where there is no file, as in `--set`."""

    source: str
    line: int
    key: str
    message: str

    def __str__(self) -> str:
        location = f"{self.source}:{self.line}" if self.line else self.source
        return ": ".join(filter(None, [location, self.key, self.message]))


class SceneError(AbsynthError):
    """Every error found in a scene, in the order of its lines."""

    def __init__(self, errors: Iterable[Diagnostic]) -> None:
        self.faults: Sequence[Diagnostic] = sorted(set(errors))
        super().__init__("\n".join(map(str, self.faults)))


def some_of(things: Sequence[object], most: int = 20) -> str:
    return ", ".join(map(str, things[:most])) + (f" and {len(things) - most:,} more" if len(things) > most else "")


def suggestion(word: str, known: Iterable[str]) -> str:
    """The closest known word as a question, or else the list of them."""
    by_lower = {name.lower(): name for name in known}
    if close := get_close_matches(word.lower(), by_lower, n=1):
        return f"did you mean '{by_lower[close[0]]}'?"
    return f"expected one of: {', '.join(list(by_lower.values())[:30])}" if by_lower else "there are none"


@contextmanager
def as_damage(what: object, *causes: type[Exception]) -> Iterator[None]:
    """Those errors, in reading something that a run wrote, mean that it is damaged."""
    try:
        yield
    except AbsynthError:
        raise
    except causes as error:
        raise AbsynthError(f"{what} is damaged ({error}); run the scene again") from error
