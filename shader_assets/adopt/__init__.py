"""Bringing shader-assets into an existing engine: a first shaders.toml, and other build systems."""
