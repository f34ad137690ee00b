"""A turn, as pure decisions over drafts: ingest, plan, render, and the model's tools."""
