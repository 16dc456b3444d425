"""Every metric. None has a label per scope or tenant."""

from prometheus_client import Counter, Gauge, Histogram

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_LONG_SECONDS = (*SECONDS[3:], 1800, 7200, 43200)

WRITE_LATENCY = Histogram(
    "memstream_write_latency_seconds",
    "Time to make events durable in the log (`ack`), to write a batch to Milvus (`upsert`), and "
    "to publish its changes (`publish`).",
    ["stage"],
    buckets=SECONDS,
)
INDEX_FRESHNESS = Histogram(
    "memstream_index_freshness_seconds",
    "From an event's acceptance until it is searchable.",
    buckets=_LONG_SECONDS,
)
REFINE_FRESHNESS = Histogram(
    "memstream_refine_freshness_seconds",
    "From an event's acceptance until it has deep vectors.",
    buckets=_LONG_SECONDS,
)
SEARCH_LATENCY = Histogram(
    "memstream_search_latency_seconds",
    "Time to answer a search, with the query's embedding.",
    buckets=SECONDS,
)
BATCH_SIZE = Histogram(
    "memstream_batch_size",
    "Events in an ingest batch.",
    buckets=(1, 4, 16, 64, 256, 1024, 4096),
)
EVENTS = Counter(
    "memstream_events",
    "Events by outcome: the API's `accepted` and `rejected`, and ingest's, such as `stored`.",
    ["outcome"],
)
OLDEST_UNAPPLIED = Gauge(
    "memstream_oldest_unapplied_age_seconds",
    "Age of the oldest record not yet applied. The API measures it, so it rises with no workers.",
    ["source"],
)
CONSUMER_LAG = Gauge(
    "memstream_consumer_lag", "Records of the log or a source topic not yet applied.", ["source"]
)
SOURCE_RECORDS = Counter(
    "memstream_source_records",
    "Records of a source topic that became an `event`, a `forget` or a `dead_letter`, or were "
    "`skipped`.",
    ["source", "outcome"],
)
DEAD_LETTERS = Counter("memstream_dead_letters", "Records that became dead letters.", ["source"])
SET_ASIDE = Counter(
    "memstream_set_aside",
    "Times that a role set aside a record, a text or a scope which made it fail, and went on.",
    ["role"],
)
SECRETS_MASKED = Counter("memstream_secrets_masked", "Keys and tokens masked in events.", ["kind"])
MEMORIES = Gauge("memstream_memories", "Episodes in each tier.", ["tier"])
TIER_BYTES = Gauge(
    "memstream_tier_bytes", "Text in the hot tier; objects in the cold one.", ["tier"]
)
MOVES = Counter("memstream_tier_moves", "Memories moved, by the tier they went to.", ["to"])
UNREFINED = Gauge("memstream_unrefined_memories", "Memories that await deep vectors.")
REFINED = Counter("memstream_refined", "Memories that this worker embedded.")
REFINE_REPEATS = Counter(
    "memstream_refine_repeats", "Memories that took the vectors of an earlier one with their text."
)
EMBEDDING_REQUESTS = Counter(
    "memstream_embedding_requests",
    "Requests to the embedding endpoint: `ok`, `refused`, `limited`, `failed` or `other_model`.",
    ["outcome"],
)
EMBEDDING_LATENCY = Histogram(
    "memstream_embedding_latency_seconds",
    "Time for the embedding endpoint to answer a request.",
    buckets=SECONDS,
)
EMBEDDING_OUTAGE = Gauge(
    "memstream_embedding_outage_seconds",
    "How long the embedding endpoint has been failing, or giving another model's vectors.",
)
DEGRADED_READS = Counter(
    "memstream_degraded_reads", "Queries that went without a deep vector, since the model failed."
)
DEEP_MODEL_UP = Gauge("memstream_deep_model_up", "1 if this process has loaded the deep model.")
TIER_OVERDUE = Gauge(
    "memstream_tiering_overdue_seconds", "How long the most overdue scope has awaited a pass."
)
UNARCHIVED = Gauge(
    "memstream_unarchived_age_seconds",
    "Age of the log's oldest record. A record is trimmed once the archive holds its effects.",
)
ARCHIVE_COMPLETE = Gauge(
    "memstream_archive_complete", "1 if the archive and the log together can rebuild Milvus."
)
LAST_SUCCESS = Gauge(
    "memstream_last_success_timestamp_seconds", "When a task last finished a pass.", ["task"]
)
ERRORS = Counter("memstream_errors", "Failed attempts, by the part that failed.", ["part"])
REFUSED = Counter(
    "memstream_requests_refused",
    "Requests turned away before any route: `site`, `key`, `keys_file`, `rate`, `size`, `nesting`.",
    ["reason"],
)
SOURCE_RETENTION = Gauge(
    "memstream_source_retention_seconds",
    "How long a source topic keeps a record, read or not. +Inf if it has no time limit.",
    ["source"],
)
DREAM_BACKLOG_AGE = Gauge(
    "memstream_dream_backlog_age_seconds",
    "How long the oldest episode that dreaming has yet to read has waited.",
)
DREAM_NOTES = Counter(
    "memstream_dream_notes",
    "Statements that dreaming `added`, `merged`, `superseded`, `dropped`, `forgotten` or "
    "`rejected`.",
    ["outcome"],
)
DREAM_EPISODES = Counter(
    "memstream_dream_episodes",
    "Episodes that dreaming `read`; of those, the `unreadable` to the fallback, and the "
    "`handed_over` from a failing language model to the default back end.",
    ["outcome"],
)
DREAM_FALLBACK = Gauge(
    "memstream_dream_fallback_scopes",
    "Scopes with episodes that only the fallback has read, for want of the note model.",
)
SUMMARIES_HANDED_OVER = Counter(
    "memstream_dream_summaries_handed_over",
    "Summaries that the default back end wrote because the language model failed.",
)
LLM_TOKENS = Counter("memstream_dream_llm_tokens", "Tokens spent on the language model.")

for _outcome in ("added", "merged", "superseded", "dropped", "forgotten", "rejected"):
    DREAM_NOTES.labels(_outcome)
for _outcome in ("read", "unreadable", "handed_over"):
    DREAM_EPISODES.labels(_outcome)
for _role in ("ingest", "refine", "tiering", "dreaming", "scheduling"):
    SET_ASIDE.labels(_role)
for _outcome in ("ok", "refused", "limited", "failed", "other_model"):
    EMBEDDING_REQUESTS.labels(_outcome)
