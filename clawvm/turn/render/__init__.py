"""Step 3: turn a layout into the messages of a request."""
