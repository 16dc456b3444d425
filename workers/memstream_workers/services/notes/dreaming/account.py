"""What a pass did, or why it did nothing, in words."""

from collections import Counter

_CHANGES = {
    "added": "added",
    "merged": "merged",
    "superseded": "superseded",
    "forgotten": "forgotten",
    "dropped": "dropped",
}


def account(outcomes: Counter[str], scopes: int) -> str:
    if not scopes:
        return "There is nothing to read: no event has been stored."
    if outcomes["paused"] == scopes:
        return "Nothing was read: dreaming is switched off."
    read = _counted(outcomes["read"], "episode")
    changes = ", ".join(f"{outcomes[k]:,} {word}" for k, word in _CHANGES.items() if outcomes[k])
    if outcomes["read"]:
        said = [f"Read {read}." if changes else f"Read {read}, and found no new note in that."]
    else:
        said = ["Every episode had been read already, by an earlier or a background pass."]
    if changes:
        said.append(f"Notes: {changes}.")
    if outcomes["hidden"]:
        said.append(f"Requests to forget hid {_counted(outcomes['hidden'], 'item')}.")
    if outcomes["handed_over"]:
        failed = _counted(outcomes["handed_over"], "episode")
        said.append(f"The language model failed on {failed}, which the default back end read.")
    if outcomes["provisional"]:
        said.append(
            "The note model is off or not loaded, so a few English rules did the reading; "
            "the model will read it again once it is there."
        )
    if outcomes["paused"]:
        said.append(f"Dreaming is switched off in {_counted(outcomes['paused'], 'scope')}.")
    return " ".join(said)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
