"""The machinery of `memstream import` and `memstream send`. The commands are the interface."""
