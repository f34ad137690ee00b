"""Writes what was selected, and says what the wording costs."""
