"""A text's `Marks` are read here and nowhere else.

`showing` decides what an agent or a model is given, and `storing` what is kept. Marks begin in `Snapshot.logging_of`
and `Snapshot.audience_of`, and `rows` gives those of stored text.
"""
