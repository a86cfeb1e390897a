"""Compiles Slang with its own compiler."""
