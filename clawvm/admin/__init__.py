"""An operator's work on a namespace: import, export, verification and health checks."""
