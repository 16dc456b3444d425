"""What operators run. Nothing here is public: use the `memstream` command."""
