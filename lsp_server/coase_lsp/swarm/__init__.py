"""The editor's side of a run. What needs the daemon's API is imported only once there is one."""
