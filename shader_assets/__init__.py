"""A shader build system: sources to SPIR-V, manifests and host code."""
