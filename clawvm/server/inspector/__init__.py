"""The inspector: a read-only web page, and the JSON routes behind it."""
