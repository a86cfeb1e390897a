"""The SPIR-V binary: its grammar, a module's instructions, and the targets and stages that it is made for."""
