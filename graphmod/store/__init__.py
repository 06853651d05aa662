"""The workspace on disk: Parquet tables, fingerprints and atomic writes."""
