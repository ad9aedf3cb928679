"""From `finish` to the trunk: checks, reviews and the arbiter."""
