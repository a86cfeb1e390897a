"""Reads and writes what Dagster's event log remembers about a project."""
