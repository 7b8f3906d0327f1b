"""Tools' JSON Schemas: made, read in any dialect, checked and offered to models."""
