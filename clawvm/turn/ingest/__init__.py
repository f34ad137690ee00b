"""Step 1: store what is new in the history."""
