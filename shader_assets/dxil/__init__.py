"""Reads the binary formats of Direct3D 12 shaders: the container, its LLVM bitcode and its runtime data."""
