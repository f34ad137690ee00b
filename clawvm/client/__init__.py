"""ClawVM and its sessions: thin sync and async shells over one set of operations."""
