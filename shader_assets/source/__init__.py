"""Reads the text of GLSL, HLSL and Slang files, without running a compiler."""
