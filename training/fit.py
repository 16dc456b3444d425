"""Fits a low-rank adapter on the encoder's top layers, and the heads above it."""

import random
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
from more_itertools import chunked
from torch import nn
from torch.nn import functional
from transformers import AutoModel

from memstream_workers.models.encoder import MULTILINGUAL, Encoder
from memstream_workers.models.note_model import CHOICES, FLAGS, RELATIONS, TAGS, joined
from training.examples import Example, Pair

_FIRST_LAYER = 3
_RANK = 32
_BATCH = 16
_MAX_TOKENS = 96
_RATE = 1e-3
_WARM_UP_STEPS = 60
_TAG_WEIGHT = 0.3
_PAIR_WEIGHT = 1.5

Weights = dict[str, np.ndarray]


class _Adapted(nn.Module):
    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(_RANK, frozen.in_features) * frozen.in_features**-0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, _RANK))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows = x.flatten(0, 1)
        found = self.frozen(rows).addmm_(functional.linear(rows, self.down), self.up.T)
        return found.unflatten(0, x.shape[:2])


class Trainer:
    """One run of several epochs, each of which may be drawn with the weights so far in hand."""

    def __init__(
        self, epochs: int, seed: int, start: Weights | None, report: Callable[[str], None]
    ) -> None:
        """`start` may lack heads, and the last flags. Those begin afresh."""
        torch.manual_seed(seed)
        self._tokenize, self._dice, self._report = Encoder().tokenize, random.Random(seed), report
        self._epochs, self._done = epochs, 0
        # Dropout would take a sixth of the time, and so few epochs do not need it.
        encoder = AutoModel.from_pretrained(MULTILINGUAL, add_pooling_layer=False).eval()
        encoder.requires_grad_(False)
        for name, module in list(encoder.named_modules()):
            if isinstance(module, nn.Linear) and int(name.split(".")[2]) >= _FIRST_LAYER:
                encoder.set_submodule(name, _Adapted(module))
        width = encoder.config.hidden_size
        sizes = {"flags": len(FLAGS), "tags": len(TAGS)} | {n: len(c) for n, c in CHOICES.items()}
        heads = nn.ModuleDict({name: nn.Linear(width, size) for name, size in sizes.items()})
        heads["relation"] = nn.Linear(4 * width, len(RELATIONS))
        nn.init.constant_(heads["tags"].bias, -2)
        nn.init.constant_(heads["flags"].bias, -2)
        adapter = {n: p for n, p in encoder.named_parameters() if p.requires_grad}
        self._learnt = adapter | {f"head.{n}": p for n, p in heads.named_parameters()}
        for name in self._learnt.keys() & (start or {}).keys():
            self._learnt[name].data[: len(start[name])] = torch.from_numpy(start[name]).float()
        self._encoder, self._heads = encoder, heads
        groups = [{"params": adapter.values(), "by": 1}, {"params": heads.parameters(), "by": 4}]
        self._optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)

    def weights(self) -> Weights:
        """Under the names that the note model reads."""
        return {name: weights.detach().half().numpy() for name, weights in self._learnt.items()}

    def epoch(self, examples: Sequence[Example], pairs: Sequence[Pair]) -> None:
        """Each step learns from two batches, so that it sees more than one length and task."""
        batches = [
            *self._batches([(e, *self._tokenize(e.text)) for e in examples]),
            *self._batches([(p, *joined(self._tokenize, p.earlier, p.later)) for p in pairs]),
        ]
        steps = list(chunked(self._dice.sample(batches, len(batches)), 2))
        losses: dict[type, list[float]] = {Example: [], Pair: []}
        for step, taken in enumerate(steps):
            warm = 1 if self._done else min(1, (step + 1) / _WARM_UP_STEPS)
            rate = _RATE * warm * (1 - (self._done + step / len(steps)) / self._epochs)
            for group in self._optimiser.param_groups:
                group["lr"] = rate * group["by"]
            for batch in taken:
                (loss := self._loss(batch)).backward()
                losses[type(batch[0][0])].append(loss.item())
            nn.utils.clip_grad_norm_(self._learnt.values(), 4)
            self._optimiser.step()
            self._optimiser.zero_grad()
            if step % 100 == 99:
                recent = " and ".join(f"{np.mean(each[-80:]):.3f}" for each in losses.values())
                spent = f"{time.process_time():.0f} CPU s"
                self._report(f"step {step + 1} of {len(steps)}: losses {recent}, {spent}")
        self._done += 1

    def _batches(self, read: list[tuple]) -> list[list[tuple]]:
        """Texts of one length share a batch, so that little of it is padding."""
        read.sort(key=lambda entry: len(entry[1]) * self._dice.uniform(0.93, 1.07))
        return list(chunked((entry for entry in read if len(entry[1]) <= _MAX_TOKENS), _BATCH))

    def _loss(self, batch: list[tuple]) -> torch.Tensor:
        ids = nn.utils.rnn.pad_sequence([torch.tensor(ids) for _, ids, _ in batch], True)
        places = torch.arange(ids.shape[1])
        mask = places < torch.tensor([len(ids) for _, ids, _ in batch])[:, None]
        tokens = self._encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        if isinstance(batch[0][0], Example):
            return _sentence_loss(self._heads, tokens, mask, batch) / _BATCH
        first = places < torch.tensor([split for _, _, split in batch])[:, None]
        earlier, later = _mean(tokens, first), _mean(tokens, mask & ~first)
        features = torch.cat([earlier, later, earlier * later, (earlier - later).abs()], 1)
        wanted = torch.tensor([RELATIONS.index(pair.relation) for pair, _, _ in batch])
        logits = self._heads["relation"](features)
        return _PAIR_WEIGHT * functional.cross_entropy(logits, wanted, label_smoothing=0.02)


def _mean(tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (tokens * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def _sentence_loss(
    heads: nn.ModuleDict, tokens: torch.Tensor, mask: torch.Tensor, batch: list
) -> torch.Tensor:
    pooled = _mean(tokens, mask)
    flags = torch.tensor([[float(e.flags.get(name, -1)) for name in FLAGS] for e, _, _ in batch])
    logits = heads["flags"](pooled)
    # Labels are noisy, and a model that is never certain keeps its scores in order.
    total = 2 * _binary(logits[:, :1], flags[:, :1], smoothing=0.02)
    total += _binary(logits[:, 1:], flags[:, 1:], smoothing=0.002)
    for name, choices in CHOICES.items():
        wanted = [choices.index(e.choices[name]) if e.choices else -100 for e, _, _ in batch]
        wrong = functional.cross_entropy(heads[name](pooled), torch.tensor(wanted), reduction="sum")
        total += wrong * (1 if name == "slot" else 0.3)
    tags = np.full((*mask.shape, len(TAGS)), -1, np.float32)
    for row, (example, _, places) in enumerate(batch):
        for name, spans in example.spans.items():
            inside = [any(a < end and start < b for a, b in spans) for start, end in places]
            tags[row, : len(places), TAGS.index(name)] = inside
    return total + _TAG_WEIGHT * _binary(heads["tags"](tokens), torch.from_numpy(tags), smoothing=0)


def _binary(logits: torch.Tensor, wanted: torch.Tensor, smoothing: float) -> torch.Tensor:
    """A wanted value below zero is unknown."""
    known = wanted >= 0
    targets = wanted[known].clamp(smoothing, 1 - smoothing)
    return functional.binary_cross_entropy_with_logits(logits[known], targets, reduction="sum")
