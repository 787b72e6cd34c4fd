"""Work on a large fleet's alerts is nearly the same from one look to the next."""

from collections.abc import Callable, Hashable, Iterable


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
        missing = {key: item for key, item in items if key not in known}
        made = dict(zip(missing, make(list(missing.values())), strict=True)) if missing else {}
        kept = {key: made[key] if key in made else known[key] for key, _ in items}
        self._last = given, kept
        return [kept[key] for key, _ in items]
