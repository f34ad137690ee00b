"""Step 2: choose what the request holds, by extending the last layout or repacking."""
