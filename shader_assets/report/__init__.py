"""A build in figures. Only `table` and `summaries` load pandas."""
