"""The sensor `on_source_change`, which requests a run for the assets that are out of date.

Dagster's daemon calls a sensor every few seconds, and each call is a tick. Between ticks the sensor keeps one
string, its cursor. docs/architecture.md has the rules by which this one decides.
"""
