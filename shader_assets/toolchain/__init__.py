"""Finding the native tools, and their C interfaces. They can crash, so only worker processes call them."""
