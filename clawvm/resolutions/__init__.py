"""Model-free smaller forms of a page, and token counting."""
