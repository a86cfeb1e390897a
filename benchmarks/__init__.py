"""Compares shader-assets with other ways to build shaders. Run `python -m benchmarks --help`."""
