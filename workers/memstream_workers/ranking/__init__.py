"""Putting a scope's memories in order for a query."""
