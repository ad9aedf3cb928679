"""Takes a draft from `finish` to the trunk, through checks, reviews and the arbiter."""
