"""Work on a large fleet's alerts is nearly the same from one look to the next."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

_MISSING = object()


class Memo[Value]:
    """Keeps the results of the last call only, so it holds no more than the fleet does."""

    def __init__(self) -> None:
        self._last: tuple[object, dict[Hashable, Value]] = None, {}

    def each[Item](
        self,
        items: Iterable[tuple[Hashable, Item]],
        make: Callable[[list[Item]], Iterable[Value]],
        given: object = None,
    ) -> list[Value]:
        """Return a value for each key and item, making those that are new.

        The key, with `given`, must cover all that the value depends on.
        """
        was_given, known = self._last
        known, items = known if was_given == given else {}, list(items)
        values: list[Any] = [known.get(key, _MISSING) for key, _ in items]
        missing = [place for place, value in enumerate(values) if value is _MISSING]
        if missing or len(known) != len(items):
            made = make([items[place][1] for place in missing]) if missing else ()
            for place, value in zip(missing, made, strict=True):
                values[place] = value
            self._last = given, {key: value for (key, _), value in zip(items, values, strict=True)}
        return values
