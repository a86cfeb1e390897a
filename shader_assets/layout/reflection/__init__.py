"""The parts of `layout.reflect`, each of which reads one side of a module."""
