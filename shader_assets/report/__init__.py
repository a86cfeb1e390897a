"""A build in figures. Importing any module of this package loads pandas."""
