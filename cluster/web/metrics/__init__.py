"""From the reports of tasks to rates, a bottleneck, history and Prometheus."""
