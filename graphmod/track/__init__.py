"""Instances to tracks."""
