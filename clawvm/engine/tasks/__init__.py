"""The work that workers do in the background."""
