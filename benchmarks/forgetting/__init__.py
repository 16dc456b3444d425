"""Measures what spoken requests to forget leave that should go, and take that should stay.

A file holds conversations, with a blank line between two, and `--` between two sessions. A line
starts with its speaker, `u` or `a`, and with what should become of it: `+` goes, `-` stays, `?` may
do either, and `~` loses just the words in square brackets. `Name: ` before a text gives its actor.
"""
