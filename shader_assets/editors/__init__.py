"""Tells editors how shaders are compiled: the `flags` of one file, and the settings of VS Code."""
