"""The ways in for programs. A new door is a module here and a line in `DOORS`."""

from hubsite.doors import native

DOORS = [*native.DOORS]
