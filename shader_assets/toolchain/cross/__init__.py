"""SPIR-V to the source languages of other graphics APIs."""
