"""hub.yaml, the stored configuration and the snapshot that the hot path reads."""
