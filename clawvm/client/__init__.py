"""The public classes: thin sync and async shells over the engine."""
