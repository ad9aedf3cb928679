"""Finds how much of a text's start and end an edit left alone."""

from typing import AnyStr


def common_prefix_and_suffix(old: AnyStr, new: AnyStr) -> tuple[int, int]:
    """Returns the lengths of the common prefix and of the common suffix after it."""
    start = _common_prefix_length(old, new)
    return start, _common_prefix_length(old[start:][::-1], new[start:][::-1])


def _common_prefix_length(one: AnyStr, other: AnyStr) -> int:
    """Uses binary search, which keeps the comparisons in C."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if one.startswith(other[low:middle], low):
            low = middle
        else:
            high = middle - 1
    return low
