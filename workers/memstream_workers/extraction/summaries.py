"""A session's record, in its own words, and the summary that tells it in brief."""

from collections.abc import Mapping, Sequence

from memstream.records import Quote, SessionRecord
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.speech import is_users
from memstream_workers.extraction.backend import Summary
from memstream_workers.extraction.record import replies, requests, steps, talk
from memstream_workers.extraction.words import shorten

MAX_SUMMARY_CHARS = 600
_PART_CHARS = 190
"""Three parts of this length fit a summary, with their speakers."""


def summarise(episodes: Sequence[Memory]) -> Summary | None:
    """None if nothing was said or done."""
    exchanges, calls = talk.exchanges(episodes), steps.steps_of(episodes)
    acted = {step.call.content.id for step in calls if step.changes and not step.failed}
    asked, concluded = requests.asked(exchanges), replies.concluded(exchanges, acted)
    actions, left = steps.mattering(calls), replies.still_open(exchanges)
    if calls and calls[-1].hands_over and not exchanges[-1].is_answered:
        # No reply follows, so the call is how the session ended.
        handed = calls[-1].action(talk.QUOTE_CHARS)
        concluded, left = [*concluded, Quote(text=handed.text, source=handed.source)], []
    if not (concluded or left):
        left = replies.awaited(exchanges)
    doings: list[Quote] = [action for action in actions if not action.looks]
    if not (told := [*asked[:1], *(concluded or doings)[-1:]]):
        return None
    by_id = {episode.content.id: episode for episode in episodes}
    told += [each for each in left[-1:] if not each.text.startswith(told[0].text[:_PART_CHARS])]
    record = SessionRecord(
        title=(
            requests.title(asked[0], exchanges)
            if asked
            else shorten(told[0].text, requests.MAX_TITLE_CHARS)
        ),
        summary=shorten(_spoken(told, by_id), MAX_SUMMARY_CHARS),
        asked=asked,
        concluded=concluded,
        steps=actions,
        changed=steps.changed(calls),
        promised=replies.promised(exchanges, acted),
        open=left,
    )
    cited = {quote.source for part in record.parts().values() for quote in part}
    return Summary(record, tuple(episode for id_, episode in by_id.items() if id_ in cited))


def _spoken(quotes: Sequence[Quote], episodes: Mapping[str, Memory]) -> str:
    """With a name wherever the speaker changes."""
    said, last = [], "User"
    for quote in quotes:
        content = episodes[quote.source].content
        speaker = (content.actor or "User") if is_users(content) else "Assistant"
        text = shorten(quote.text, _PART_CHARS * 3 // len(quotes))
        text += "" if text.endswith(talk.STOPS) else "."
        said.append(text if speaker == last else f"{shorten(speaker, 60)}: {text}")
        last = speaker
    return " ".join(said)
