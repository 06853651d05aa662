"""Frames, truth and dataset layouts."""
