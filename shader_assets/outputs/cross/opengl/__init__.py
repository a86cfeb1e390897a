"""The SPIR-V modules of the target `opengl4.5`."""
