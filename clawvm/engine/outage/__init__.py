"""Going on while Redis is down. Start at `session.py`."""
