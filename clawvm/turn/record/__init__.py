"""Step 4: record the turn, with the faults that it shows."""
