"""Accepting events, edits, votes and forgets, and appending them to the log."""
