"""What the Dagster UI shows on an asset's page."""
