"""A text's `Marks` are read here and nowhere else.

`showing` decides what an agent or a model is given, `storing` what is kept, and `outside` what the gate asks about.
`masking` takes cards and keys out of the first two. Marks begin in `Snapshot.logging_of`
and `Snapshot.audience_of`, and `rows` gives those of stored text.
"""
