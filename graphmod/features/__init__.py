"""The two feature sets that describe an instance."""
