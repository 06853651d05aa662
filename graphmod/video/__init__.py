"""Frames, truth, dataset layouts and generated scenes."""
