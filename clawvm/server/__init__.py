"""The HTTP service. It needs the extra `clawvm[server]`."""
