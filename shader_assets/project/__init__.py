"""Reads shaders.toml and finds the shaders in a folder, which gives a frozen `Project`."""
