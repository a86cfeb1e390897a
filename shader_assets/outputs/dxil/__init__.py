"""The output format `dxil`: HLSL compiled for Direct3D 12."""
