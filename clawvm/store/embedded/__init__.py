"""The private server that ClawVM runs when it is given no URL."""
