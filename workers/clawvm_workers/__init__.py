"""ClawVM's background workers. They are run by `clawvm-worker`; nothing here is public."""
