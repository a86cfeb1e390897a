"""SPIR-V as data: the grammar, modules, reflection and target environments."""
