"""Staged clips: real footage, filmed anew with pasted objects and false leads, and exact truth."""
