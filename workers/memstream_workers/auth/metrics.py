"""What the guard counts."""

from prometheus_client import Counter

REFUSED = Counter(
    "memstream_requests_refused",
    "Requests turned away before any route: `site`, `key`, `keys_file`, `rate`, `size`, `nesting`.",
    ["reason"],
)
