"""Moves whole scopes out of Redis and back."""
