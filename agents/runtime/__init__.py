"""Agents at run time: which are registered, their live instances and their health."""
