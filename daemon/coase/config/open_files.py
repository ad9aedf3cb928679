"""Raises the limit on open files: each model call holds a socket, and macOS starts with 256."""

import contextlib
import resource


def raise_open_file_limit(*counts: int) -> None:
    """Raises the limit to the first of the counts that the system accepts. Never lowers it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for count in counts:
        wanted = count if hard == resource.RLIM_INFINITY else min(count, hard)
        with contextlib.suppress(ValueError, OSError):
            if soft != resource.RLIM_INFINITY and soft < wanted:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return
