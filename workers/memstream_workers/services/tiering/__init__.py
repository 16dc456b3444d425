"""Tiering passes, which move memories to the bucket and erase bytes, and checks of their work."""
