"""Which Dagster assets a project has, and what they are called."""
