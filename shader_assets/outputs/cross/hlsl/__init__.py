"""The output format `hlsl`, for Direct3D."""
