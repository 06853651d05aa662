"""Labelled datasets: protocols, sweeps, metrics and the report."""
