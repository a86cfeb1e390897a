# Dagster and pandas load the system's libstdc++, and the toolchain needs its own to be loaded first.
from shader_assets.toolchain import spirv_tools

spirv_tools.assemble(b"OpCapability Shader", "spv1.0")
