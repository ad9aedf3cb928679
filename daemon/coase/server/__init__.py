"""The daemon: one process for each workspace, which serves its runs on a socket."""
