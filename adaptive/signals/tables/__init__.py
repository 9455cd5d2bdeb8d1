"""CSV, TSV and other text tables."""
