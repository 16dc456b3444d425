"""The comparison with Mem0, as a picture."""

from pathlib import Path

from matplotlib.figure import Figure

_OURS, _THEIRS = "#1f6f8b", "#b8b8b8"


def plot(results: dict, path: Path) -> None:
    ours, theirs = results["versus"]["memstream"], results["versus"]["mem0"]
    figure = Figure(figsize=(11, 3), layout="constrained")
    writes, search, recall = figure.subplots(1, 3, width_ratios=(3, 2, 4))

    labels = ["memstream\nsearchable", "memstream\nrefined", "Mem0"]
    rates = [ours["searchable_per_s"], ours["refined_per_s"], theirs["events_per_s"]]
    writes.bar_label(writes.bar(labels, rates, color=[_OURS, _OURS, _THEIRS]), fmt="{:,.0f}")
    writes.set_title("Events a second")

    took = [ours["search_p50_ms"], theirs["search_p50_ms"]]
    search.bar_label(search.bar(["memstream", "Mem0"], took, color=[_OURS, _THEIRS]), fmt="%.1f")
    search.set_title("Search p50, ms")

    sets = results["recall"]
    for shift, name, colour in ((-0.2, "memstream", _OURS), (0.2, "mem0", _THEIRS)):
        places = [n + shift for n in range(len(sets))]
        scores = [each[name] for each in sets.values()]
        recall.bar_label(recall.bar(places, scores, 0.4, color=colour), fmt="%.0f")
    recall.set_xticks(range(len(sets)), list(sets))
    recall.set_title("Recall@10 with all-MiniLM-L6-v2")

    for axes in figure.axes:
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.set_yticks([])
        axes.margins(y=0.15)
    figure.savefig(path, dpi=110)
