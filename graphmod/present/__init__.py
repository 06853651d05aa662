"""What people look at: progress, tables and the report."""
