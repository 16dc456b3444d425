"""Dreaming's metrics. Its last success and failures are the pipeline's, labelled `dreaming`."""

from prometheus_client import Counter, Gauge

BACKLOG_AGE = Gauge(
    "memstream_dream_backlog_age_seconds",
    "How long the oldest episode that dreaming has yet to read has waited.",
)
NOTES = Counter(
    "memstream_dream_notes",
    "Statements that dreaming `added`, `merged`, `superseded`, `forgotten` or `rejected`.",
    ["outcome"],
)
EPISODES = Counter(
    "memstream_dream_episodes",
    "Episodes that dreaming `read`, and those of them that were `unreadable` in their language.",
    ["outcome"],
)
LLM_TOKENS = Counter("memstream_dream_llm_tokens", "Tokens spent on the language model.")

for _outcome in ("added", "merged", "superseded", "forgotten", "rejected"):
    NOTES.labels(_outcome)
for _outcome in ("read", "unreadable"):
    EPISODES.labels(_outcome)
