"""The model proxy's HTTP: its routes, and its calls to the provider."""
