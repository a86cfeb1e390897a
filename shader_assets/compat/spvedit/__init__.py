"""The drop-in for spvedit, a script that edits a library of SPIR-V functions."""
