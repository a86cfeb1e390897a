"""What host code declares for a layout, worked out once for every host language."""
