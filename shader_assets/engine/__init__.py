"""Runs a build's steps: the cache, the worker processes and the output folder.

Nothing here knows about shaders, or about any one kind of step.
"""
