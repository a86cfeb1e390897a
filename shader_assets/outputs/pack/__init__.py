"""Packs: a set's modules in one compressed file, and its readers. docs/reference/packs.md has the format."""
