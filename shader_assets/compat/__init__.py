"""`shader-assets compat`: drop-in replacements for three scripts, one folder each."""
