# For `dagster dev`, started in this folder without DAGSTER_HOME. `shader-assets dev` does not use this file.
telemetry:
  enabled: false
