"""Scoring recall, notes and contexts on labelled data, as clients of the API."""
