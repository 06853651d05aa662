"""Edges and their weights."""
