"""Anomalies: rows and runs that the trend and seasons do not explain."""
