"""`make chaos`: agents and workers under injected faults, and a checker of what they recorded."""
