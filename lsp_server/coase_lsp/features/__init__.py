"""One module for each feature. Each has `register(server)`, and `main` lists them."""
