"""Teaching a new scene by answering questions about tracks."""
