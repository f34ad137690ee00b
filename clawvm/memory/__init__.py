"""Memory pages: their content, the rules for writing them, and search. No I/O."""
