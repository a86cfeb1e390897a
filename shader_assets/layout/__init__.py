"""What a module asks of host code: reflecting it, storing it, linking stages and comparing versions."""
