"""The refine role: adds deep vectors, first to the memories that matter most."""
