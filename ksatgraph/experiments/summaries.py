"""From a run's samples to its report."""

import numpy as np

from ksatgraph._support.tables import Row
from ksatgraph.experiments.experiment import Experiment, Report, SampleTable
from ksatgraph.experiments.samples import PointSamples
from ksatgraph.experiments.store import Description
from ksatgraph.formula.ensemble import SETTINGS


def summary(experiment: Experiment, description: Description, position: int, store: PointSamples, count: int) -> Row:
    """The row of one point's first ``count`` samples."""
    point = description.points[position]
    columns = store.columns(description.columns, count)
    columns |= {name: np.full(count, value) for name, value in experiment.added.items() if name not in columns}
    settings = {name: description.options[name] for name in SETTINGS if name in description.options}
    row = point | {"samples": count} | settings | experiment.summarise(point | description.options, columns)
    return row | {"note": "one sample has no error"} if count == 1 and not row.get("note") else row


def build_report(
    experiment: Experiment, description: Description, stores: list[PointSamples], counts: list[int] | None = None
) -> Report:
    """Of so many samples of each point, by default all before the first gap."""
    rows, points, samples = [], [], []
    for position, store in enumerate(stores):
        if count := counts[position] if counts else store.leading():
            row = summary(experiment, description, position, store, count)
            if not counts and (later := np.count_nonzero(store.present) - count):
                waiting = f"{later:,} more samples are not used until sample {count:,} is there"
                row["note"] = "; ".join(filter(None, (row.get("note"), waiting)))
            rows.append(row)
            points.append(description.points[position])
            samples.append(store.columns(description.columns, count))
    fits = experiment.conclude(rows)
    return Report(
        experiment=experiment.name,
        seed=description.seed,
        finished=all(store.leading() >= goal for store, goal in zip(stores, description.goals, strict=True)),
        rows=rows,
        fits=fits,
        samples=SampleTable(points, samples),
        options=description.options,
        _tables=experiment.tables(rows),
        _verdict=experiment.verdict(rows, fits) if experiment.verdict and rows else None,
    )
