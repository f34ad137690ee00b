"""Tools for working on this repository. They are not installed."""
