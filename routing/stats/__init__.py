"""The figures on the dashboard, in `status` and in the metrics."""
