"""The model proxy's logic: each provider's dialect, and the session behind a request."""
