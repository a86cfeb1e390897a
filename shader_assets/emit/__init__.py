"""Generated files, one format a file."""
