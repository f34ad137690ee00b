"""The log in Redis: keys, scripts, snapshots and the private server."""
