"""Replaying recorded transcripts, and the baselines that a replay is compared with."""
