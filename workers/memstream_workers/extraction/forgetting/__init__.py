"""Spoken requests to forget: recognising one, and choosing what it takes."""
