"""Neighbours, weights and tracks."""
