"""The notes that stand in for paged-out history: extract, then select, then write."""
