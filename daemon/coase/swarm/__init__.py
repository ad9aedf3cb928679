"""Shows and controls runs in an editor. The daemon's API is imported only once there is a run."""
