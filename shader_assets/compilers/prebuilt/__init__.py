"""Takes in sources that are SPIR-V already, as a binary or as assembly."""
