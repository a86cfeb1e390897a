"""SPIR-V to the languages of other graphics APIs, and the slots at which those APIs find its resources."""
