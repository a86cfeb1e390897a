"""What the Dagster UI shows on an asset's page: its description, and the metadata of each build."""
