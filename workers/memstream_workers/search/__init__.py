"""Ranking and context over in-memory views of scopes. Nothing here does I/O."""
