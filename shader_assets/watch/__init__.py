"""Rebuilding after each save: waiting for a change, redoing what it reaches, and judging the result."""
