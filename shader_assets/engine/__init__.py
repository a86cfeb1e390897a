"""Cache, workers and publishing. Nothing here knows about shaders."""
