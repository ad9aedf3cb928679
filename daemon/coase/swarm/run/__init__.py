"""One run from start to stop: its configuration, wiring, scheduler and attempts."""
