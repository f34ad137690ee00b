"""Takes one turn, in four steps and with no I/O. Start at `take.py`."""
