"""A rehearsal answers an agent's logged messages again with its candidate, and runs no tool."""
