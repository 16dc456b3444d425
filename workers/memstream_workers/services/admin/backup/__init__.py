"""Exporting scopes, and restoring them through the log."""
