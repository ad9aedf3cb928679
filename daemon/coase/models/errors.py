"""The errors that end a model call. Transient failures are retried instead."""

from coase.records.errors import CoaseError


class BudgetSpentError(Exception):
    """The call's worst case exceeds the remaining budget, and no call in flight can free any."""


class AccountError(CoaseError):
    """No call can succeed until the user fixes a key, an account or a model's name."""


class RequestError(Exception):
    """The provider rejects this request, and would do so again."""


class ContextOverflowError(Exception):
    """The history does not fit in the model's context window."""
