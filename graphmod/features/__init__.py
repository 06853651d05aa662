"""Backgrounds, flow and the feature sets that describe an instance."""
