"""Memory pages: their content, and the rules for writing them. No I/O."""
