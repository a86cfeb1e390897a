"""Reads and writes what Dagster's event log remembers about a project.

A materialization is the event that says that an asset was built, with its data version and what its page
shows. An observation says something about an asset without building it. `DagsterInstance` is the handle to
the database that holds both.
"""
