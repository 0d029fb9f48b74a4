"""Files, tables, checksums and the cache."""
