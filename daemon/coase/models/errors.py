"""The ways in which a model call fails for good. Whatever may pass is waited out instead."""

from coase.records.errors import CoaseError


class BudgetSpentError(Exception):
    """The call's worst case does not fit in what is left, and no call in flight can free any."""


class AccountError(CoaseError):
    """No call can succeed until the user mends a key, an account or a model's name."""


class RequestError(Exception):
    """The provider rejects this request, and would do so again."""


class ContextOverflowError(Exception):
    """The history does not fit in the model's context window."""
