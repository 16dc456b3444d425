"""The commands that need the server's code. A command imports anything heavy only when it runs."""

from memstream.cli.app import Panels, build
from memstream_workers.cli import backup, demo, evaluating, keys, operating, previewing, serving

PANELS: Panels = {
    "Run": [serving.serve, serving.worker, serving.milvus_lite, demo.demo, evaluating.eval_],
    "Keep": [backup.export, backup.restore],
    "Operate": [
        operating.doctor,
        operating.recover,
        operating.topics,
        previewing.preview,
        keys.keys,
    ],
}

app = build(PANELS)
