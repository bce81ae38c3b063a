"""From scenarios' scores to the aggregates'."""

from collections.abc import Mapping
from graphlib import TopologicalSorter

from benchlock_frozen.aggregates import Aggregate
from benchlock_runner.scoring.summaries import Summary, average


def aggregate_summaries(
    aggregates: Mapping[str, Aggregate], scenarios: Mapping[str, Mapping[str, Summary]]
) -> dict[str, Summary]:
    done: dict[str, Summary] = {}
    for name in TopologicalSorter(
        {name: aggregate.aggregates for name, aggregate in aggregates.items()}
    ).static_order():
        aggregate = aggregates[name]
        members = [scenarios[scenario][metric] for scenario, metric in aggregate.scores]
        done[name] = average([*members, *(done[other] for other in aggregate.aggregates)], aggregate.weight == "size")
    return done
