"""Compiles GLSL with glslang."""
