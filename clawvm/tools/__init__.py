"""Answers the model's calls to ClawVM's tools. No I/O."""
