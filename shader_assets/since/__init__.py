"""`diff --since`, which builds the working tree and a git revision, and says what changed between them.

Each of the two builds is called a side. `builds.py` is the place to start.
"""
