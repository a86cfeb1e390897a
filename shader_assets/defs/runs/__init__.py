"""What happens in a Dagster run: one build, and the ops and checks that report it."""
