"""Changes to a module's SPIR-V before SPIRV-Cross sees it, which several languages share.

`simplify` takes out what only Vulkan has. `operations` makes each operation one that is translated rightly,
with `formulas` and `signedness`, which write their code through `expressions`.
"""
