"""`shader-assets init`: works out a first shaders.toml for an existing tree of shaders."""
