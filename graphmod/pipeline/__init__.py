"""The stages of a run. Each reads the workspace, does what is missing and records it."""
