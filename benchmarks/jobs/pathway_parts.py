import pathway as pw

COMMIT_MS = 100
"""Results come at each commit. The default of 1.5 s would add to a short run."""


def run(table, on_row):
    """Calls `on_row` with each new version of a row."""
    pw.io.subscribe(table, lambda key, row, time, is_addition: is_addition and on_row(row))
    # Its telemetry goes with a licence key or a monitoring server.
    pw.set_license_key(None)
    pw.set_monitoring_config(server_endpoint=None)
    pw.run(monitoring_level=pw.MonitoringLevel.NONE)
