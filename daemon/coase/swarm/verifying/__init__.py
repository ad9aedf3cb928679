"""What passed before must still pass: checks, blame and undoing."""
