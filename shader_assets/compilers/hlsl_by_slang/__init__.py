"""Compiles HLSL with Slang, for machines that have no DXC."""
