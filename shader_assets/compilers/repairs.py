"""The repairs that the output of every compiler needs, and that of the optimiser too."""

from shader_assets.spirv.module import capabilities_and_extensions


def repaired(spirv: bytes) -> bytes:
    """Returns a module with those repairs. Few modules need any, so their code is loaded only then."""
    if "ShaderNonUniform" not in capabilities_and_extensions(spirv)[0]:
        return spirv
    from shader_assets.compilers import non_uniform

    return non_uniform.completed(spirv)
