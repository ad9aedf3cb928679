"""Read-only views of runs: status, report pages, spec coverage and the source map."""
