"""The command that scores recall, contexts or notes on a labelled folder."""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import orjson
from typer import Argument, Option

from memstream import Client, Event, InvalidInput, Unavailable
from memstream.cli.output import AsJson, printable

if TYPE_CHECKING:
    from memstream_workers.evaluation.contexts import ContextScore
    from memstream_workers.evaluation.histories import HistoryScore
    from memstream_workers.evaluation.notes import NoteScore, Outcome, Share
    from memstream_workers.evaluation.recall import Score


def eval_(
    folder: Annotated[
        Path,
        Argument(
            help="Holds events.jsonl with questions.jsonl, contexts.jsonl or items.jsonl, or such "
            "folders, or files of cases for notes. One such file will do too."
        ),
    ],
    limit: Annotated[int, Option(min=1, help="The hits that count.")] = 10,
    contexts: Annotated[
        bool, Option(help="Also compare contexts of episodes, notes and both, at equal tokens.")
    ] = True,
    max_tokens: Annotated[
        int | None,
        Option(min=1, help="Of each context. Default: the line's own, or 1/12 of a scope."),
    ] = None,
    misses: Annotated[bool, Option(help="List the turns whose notes came out wrong.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score labelled data, on the server at MEMSTREAM_URL or else on a throwaway one."""
    from memstream_workers.cli.scratch import scratch_client
    from memstream_workers.evaluation import recall as evaluation
    from memstream_workers.evaluation.contexts import evaluate_contexts, find_context_sets

    context_sets = find_context_sets(folder)
    has_questions = bool(evaluation.folders_with(folder, evaluation.FILE))
    has_histories = _score_histories(folder, misses, as_json)
    if not has_questions and not context_sets:
        if not has_histories:
            _score_notes(folder, misses, as_json)
        return
    sets = evaluation.find_sets(folder) if has_questions else []
    with ExitStack() as stack:
        url = os.environ.get("MEMSTREAM_URL")
        client = stack.enter_context(Client(url) if url else scratch_client())
        for labelled in sets:
            print(f"{labelled.name}: {len(labelled.events):,} events…", file=sys.stderr)
            score = evaluation.evaluate(
                client, labelled, limit=limit, contexts=contexts, max_tokens=max_tokens
            )
            print(orjson.dumps(score).decode() if as_json else _recall_report(score, limit))
        for needs in context_sets:
            print(f"{needs.name}: {len(needs.events):,} events…", file=sys.stderr)
            held = evaluate_contexts(client, needs, max_tokens)
            print(orjson.dumps(held).decode() if as_json else _context_report(held))


def _score_notes(path: Path, misses: bool, as_json: bool) -> None:
    from memstream_workers.evaluation import notes as note_evaluation

    if not (files := note_evaluation.find_cases(path)):
        raise InvalidInput(
            f"{path} holds no questions.jsonl, contexts.jsonl or items.jsonl, neither does any "
            "folder in it, and no line of a .jsonl file there has `keep`, `skip` or `stale`"
        )
    with ExitStack() as stack:
        back_end, dream = _dreaming(stack)
        for name, cases in files.items():
            score = note_evaluation.score(
                name, back_end, cases, dream([c.events for c in cases], 1)
            )
            print(orjson.dumps(score).decode() if as_json else note_report(score, misses))


def _score_histories(path: Path, misses: bool, as_json: bool) -> bool:
    """False if there are none."""
    from memstream_workers.evaluation import histories
    from memstream_workers.evaluation.recall import folders_with

    folders = folders_with(path, histories.FILE)
    for folder in folders:
        found = histories.read_histories(folder)
        with ExitStack() as stack:
            back_end, dream = _dreaming(stack)
            outcomes = dream([history.events for history in found], histories.EVENTS_A_PASS)
        score = histories.score(folder.name, back_end, found, outcomes)
        print(orjson.dumps(score).decode() if as_json else history_report(score, misses))
    return bool(folders)


def _dreaming(stack: ExitStack) -> tuple[str, Callable[[list[list[Event]], int], list["Outcome"]]]:
    """The back end's name, and what dreams scopes on it, with so many events in a pass."""
    from memstream_workers.app.settings import load_settings
    from memstream_workers.app.wiring import backend_of, note_encoder_of
    from memstream_workers.evaluation.notes import dream_here, dream_on_server
    from memstream_workers.models.readers import Readers

    if url := os.environ.get("MEMSTREAM_URL"):
        return "the server", partial(dream_on_server, stack.enter_context(Client(url)))
    settings, loop = load_settings(), stack.enter_context(asyncio.Runner())
    readers = Readers(encoder := note_encoder_of(settings))
    if encoder is not None and not loop.run(readers.best()).trained:
        raise Unavailable(
            "the note model is not there yet; `memstream doctor` downloads it, and "
            "MEMSTREAM_MODEL=none scores the fallback"
        )
    backend = backend_of(settings, readers)
    name = settings.llm_model or ("the note model" if encoder else "the fallback")
    return name, lambda scopes, each: loop.run(dream_here(backend, scopes, each))


def note_report(score: "NoteScore", misses: bool) -> str:
    shares = {
        "lasting turns kept": score.lasting_kept,
        "passing turns wrongly kept": score.passing_kept,
        "changes that took effect": score.changes_applied,
        "changes applied or linked": score.changes_applied_or_linked,
        "compatible notes retired": score.compatible_retired,
    }
    lines = [f"{score.name}: {score.cases:,} cases, read by {score.back_end}", *_shares(shares)]
    if score.handed_over:
        lines.append(f"  it failed on {score.handed_over:,} turns, which the default back end read")
    lines += [f"  {label:<6}{text[:200]!r}" for label, text in score.misses if misses]
    return printable("\n".join(lines))


def history_report(score: "HistoryScore", misses: bool) -> str:
    shares = {
        "passing turns wrongly kept": score.passing_kept,
        "passing turns that stand": score.passing_standing,
    }
    for kind, found in score.kinds.items():
        shares[f"{kind}: current ones noted"] = found.current_noted
        shares[f"{kind}: ended ones retired"] = found.ended_retired
        shares[f"{kind}: retired or linked"] = found.ended_retired_or_linked
    lines = [f"{score.name}: {score.histories:,} histories, read by {score.back_end}"]
    lines += _shares(shares)
    lines += [f"  {label:<6}{text[:200]!r}" for label, text in score.misses if misses]
    return printable("\n".join(lines))


def _shares(shares: dict[str, "Share"]) -> list[str]:
    return [
        f"  {name:<34}{share.percent:5.1f}  ({share.count:,} of {share.of:,})"
        for name, share in shares.items()
        if share.of
    ]


def _recall_report(score: "Score", limit: int) -> str:
    lines = [
        f"{score.name}: {score.questions:,} questions, model {score.model or 'none'}",
        f"  {f'recall@{limit}':<34}{score.recall:5.1f}",
        *(f"  {f'evidence in a context of {k}':<34}{v:5.1f}" for k, v in score.contexts.items()),
        *(f"  {name:<34}{share:5.1f}" for name, share in score.waste.items()),
        f"  {'search p50':<34}{score.search_p50_ms:5.1f} ms",
    ]
    return "\n".join(lines)


def _context_report(score: "ContextScore") -> str:
    lines = [f"{score.name}: {score.contexts + score.unrelated:,} contexts"]
    if score.contexts:
        lines += [
            f"  {'contexts that hold every fact':<34}{score.complete:5.1f}",
            f"  {'facts held':<34}{score.facts:5.1f}",
            f"  {'tokens in each':<34}{score.mean_tokens:5,}",
            f"  {'of those, wasted':<34}{score.mean_wasted_tokens:5,}",
        ]
    if score.unrelated:
        lines += [
            f"  {'unrelated messages that got any':<34}{score.spoke:5.1f} (of {score.unrelated:,})",
            f"  {'tokens wasted on each':<34}{score.unrelated_wasted_tokens:5,}",
        ]
    lines += [f"  {q[:60]!r} lacks {', '.join(map(repr, facts))}" for q, facts in score.misses]
    return "\n".join(lines)
