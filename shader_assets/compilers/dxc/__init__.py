"""Compiles HLSL with Microsoft's DXC, to SPIR-V or to DXIL."""
