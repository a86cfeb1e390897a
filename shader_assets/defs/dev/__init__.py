"""The Dagster server that `shader-assets dev` starts."""
