"""Slang for Direct3D 12: Slang writes HLSL, and DXC compiles that to DXIL."""
