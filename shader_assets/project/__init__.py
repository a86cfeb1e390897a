"""shaders.toml and discovery, to a frozen Project."""
