"""Costs in JSON, where one that nobody knows must not read as nothing."""


def without_false_zeros(value: object) -> object:
    """The same, with `usd` null wherever it is zero only because no call has a price."""
    if isinstance(value, list | tuple):
        return [without_false_zeros(each) for each in value]
    if not isinstance(value, dict):
        return value
    copy = {key: without_false_zeros(each) for key, each in value.items()}
    return copy | {"usd": None} if copy.get("unpriced_calls") and copy.get("usd") == 0 else copy
