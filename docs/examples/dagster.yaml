# Dagster's history on PostgreSQL. Needs `pip install "shader-assets[postgres]"`.
# Put this file in the folder that DAGSTER_HOME names, and set, for a database that exists:
#   DAGSTER_POSTGRES_URL=postgresql+psycopg2://USER:PASSWORD@HOST:5432/DATABASE
# The URL names psycopg2 because SQLAlchemy would pick a driver that Dagster does not install.
storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL

telemetry:
  enabled: false

# By default the queue holds each run for up to five seconds.
run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1
    max_concurrent_runs: -1

# Keeps the terminal free of a line for every event. The UI has them all.
python_logs:
  python_log_level: INFO

# The sensor looks every few seconds.
retention:
  sensor:
    purge_after_days:
      skipped: 1
