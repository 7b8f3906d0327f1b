"""The decision log: written, announced, pruned and erased."""
