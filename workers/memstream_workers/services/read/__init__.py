"""Search, contexts, listings and copies, over both tiers."""
