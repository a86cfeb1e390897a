"""What happens in a Dagster run: one build of one target, and the ops that report it.

A run executes ops, which are functions, in dependency order. An op yields a materialization for each asset
that it has built, which is Dagster's record of that build, and a result for each check.
"""
