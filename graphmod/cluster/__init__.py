"""Scheduling on Ray. No other package imports Ray."""
