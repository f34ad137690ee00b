"""OpenTelemetry spans for turns and tasks."""
