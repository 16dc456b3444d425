"""What every route that writes does to an event, a note or an edit before the log gets it."""

from memstream.events import Event
from memstream.redaction import redact_event
from memstream_workers.support import metrics


def redacted(event: Event, *, secrets: bool) -> Event:
    """Private text always goes. Secrets are masked, and counted, unless that is turned off.

    An event that needs no change comes back as the same object.
    """
    event, masked = redact_event(event, secrets=secrets)
    for kind, count in masked.items():
        metrics.SECRETS_MASKED.labels(kind).inc(count)
    return event
