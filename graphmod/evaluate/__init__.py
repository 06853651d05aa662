"""Metrics and experiment protocols."""
