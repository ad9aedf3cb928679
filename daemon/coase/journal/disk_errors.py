"""Tells a full or failing disk from the other errors that are raised as `OSError`."""

import errno
import os
import sqlite3

_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)
_SQLITE_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR)
_PRIMARY_CODE = 0xFF  # The rest of an extended SQLite code names the failed operation.


def is_disk_failure(error: BaseException | None) -> bool:
    """Whether a disk is full, over its quota, read-only or failing."""
    match error:
        case BaseExceptionGroup():
            return any(map(is_disk_failure, error.exceptions))
        case sqlite3.Error():
            return getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE in _SQLITE_CODES
        case OSError(errno=None):  # It wraps another error. libgit2 gives only the errno's text.
            quotes_errno = any(os.strerror(code) in str(error) for code in _ERRNOS)
            return quotes_errno or is_disk_failure(error.__cause__)
        case OSError():
            return error.errno in _ERRNOS
        case _:
            return False
