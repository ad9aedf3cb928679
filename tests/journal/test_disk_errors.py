import errno
import os

import pytest

from coase.journal.disk_errors import is_disk_failure
from coase.journal.ledger import Ledger
from coase.journal.store import Journal
from coase.records.events import Noticed


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO])
def test_a_storage_error_is_a_disk_failure_however_it_is_wrapped(code):
    error = OSError(code, os.strerror(code))

    assert is_disk_failure(error)
    assert is_disk_failure(ExceptionGroup("", [ValueError(), ExceptionGroup("", [error])]))
    assert is_disk_failure(OSError(f"cannot move a ref: {os.strerror(code)}"))


@pytest.mark.parametrize(
    "error",
    [FileNotFoundError(errno.ENOENT, "gone"), OSError(errno.EMFILE, "many"), TimeoutError()],
)
def test_other_os_errors_are_not_disk_failures(error):
    assert not is_disk_failure(error)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("PRAGMA max_page_count = 1", True),
        ("PRAGMA query_only = ON", True),
        ("DROP TABLE events", False),
    ],
)
def test_a_failed_journal_write_is_judged_by_its_sqlite_code(tmp_path, statement, expected):
    with Journal(tmp_path / "journal.sqlite") as journal:
        ledger = Ledger(journal, "r")
        journal._db.execute(statement)

        with pytest.raises(OSError, match="cannot be written") as raised:
            ledger.record(Noticed(text="x" * 100_000))

    assert is_disk_failure(raised.value) == expected
