"""Variable elimination, as the contraction of a network of non-negative tables. It knows nothing of clauses.

It has three faces:

- `network.Network` is the data.
- `planner.make_schedule` turns a network's shape and a `PlanningEffort` into an immutable `Schedule`, with a price.
- `executor.Executor` runs a schedule on any network of that shape. `replay.Replay` does so for many small changes.
"""
