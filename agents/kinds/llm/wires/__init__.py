"""A wire is one API of a provider's: it writes a transcript as a request, and reads the reply."""
