import argparse
import random
from functools import partial
from pathlib import Path

from safetensors.numpy import load_file, save_file

from memstream_workers.models.note_model import WEIGHTS, NoteModel
from training import calibration, groups, public, recombined, sentences
from training.fit import Trainer

parser = argparse.ArgumentParser("python -m training", description="Train the note model.")
parser.add_argument("data", type=Path, help="the folder that holds lasting/ and histories/")
parser.add_argument("--epochs", type=int, default=5, help="with 0, only calibrate")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--start", type=Path, help="weights to go on from")
parser.add_argument("--out", type=Path, default=WEIGHTS)
options = parser.parse_args()

dice, report = random.Random(options.seed), partial(print, flush=True)
weights = load_file(options.start) if options.start else None
trained_on, left_out = groups.written()
if options.epochs:
    trainer = Trainer(options.epochs, options.seed, weights, report)
    lines = sentences.written() + [line for group in trained_on for line in group.lines]
    sources, near = public.sentences(options.data), groups.neighbours(trained_on)
for epoch in range(options.epochs):
    model = NoteModel(weights=trainer.weights()) if weights else None
    examples = sentences.examples(lines + recombined.choices(dice), dice)
    examples += public.drawn(sources, model, dice)
    pairs = groups.pairs(trained_on, near, dice) + public.pairs(options.data, "train", dice)
    pairs += recombined.pairs(lines, dice)
    report(f"epoch {epoch + 1}: {len(examples)} sentences and {len(pairs)} pairs")
    trainer.epoch(examples, pairs)
    save_file(weights := trainer.weights(), options.out)

# Measured as it will run, in int8.
save_file(calibration.calibrated(weights, options.data, left_out, report), options.out)
