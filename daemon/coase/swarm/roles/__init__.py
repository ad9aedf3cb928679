"""One module for each role, with its system prompt beside it. `definition` has the fields."""
