"""All that these tests import from the workers. When a module moves, only this file changes."""

from memstream_workers.domain.records import decode as decode_record
from memstream_workers.stores.log.kafka.codec import decode_applied, decode_letter

DECODERS = {"log": decode_record, "applied": decode_applied, "dead": decode_letter}
"""By topic."""
