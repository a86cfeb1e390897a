"""Finds costs that grow faster than their job, by running each command and setting at two sizes."""
