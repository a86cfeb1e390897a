"""The native tools, one a file. They can crash, so only worker processes call them."""
