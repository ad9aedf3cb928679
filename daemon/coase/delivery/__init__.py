"""The user's side of git: where a run starts, its branch, applying its work, and removing it."""
