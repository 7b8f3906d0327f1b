"""Where an encoder's files come from. Nothing here needs Django."""
