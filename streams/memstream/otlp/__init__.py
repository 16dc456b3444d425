"""OpenTelemetry's GenAI spans as events, for the receiver and for `memstream import`."""
