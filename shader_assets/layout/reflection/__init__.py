"""The parts of `layout.reflect`. Each reads one aspect of a module, such as its types or its descriptors."""
