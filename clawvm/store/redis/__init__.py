"""The connection to Redis: addresses, topologies, retries and the two drivers."""
