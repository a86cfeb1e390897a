"""The report: each module's sizes, resources, capabilities and times, as text, CSV, JSON, HTML or a frame.

Only `table` and `summaries` load pandas.
"""
