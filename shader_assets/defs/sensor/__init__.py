"""The sensor that requests a run when a source file has changed."""
