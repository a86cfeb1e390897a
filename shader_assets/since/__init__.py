"""`diff --since`: what the working tree changes, against a git revision."""
