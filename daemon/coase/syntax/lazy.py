"""A cached property without a lock.

Before Python 3.12, all instances of a class share the lock of `functools.cached_property`, so the
parse of one huge file would stall the merges in every other thread.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """Computes a property on first use, and stores it in the instance's `__dict__`."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> T:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
