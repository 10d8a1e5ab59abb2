"""Do loss jumps coincide with bifurcations? The protocol is in docs/training.md."""

import itertools

import numpy as np

import plrnn_widgets as pw

SEEDS = range(20)
DATA = pw.examples.cycle_data(period=2, steps=50)
SETTINGS = {"updates": 400, "learning_rate": 0.01}
ARMS = {
    "No forcing": {"teacher_forcing": 0},
    "α = 0.15": {"teacher_forcing": 0.15},
    "α = 0.5": {"teacher_forcing": 0.5},
    "Look-ahead": {"teacher_forcing": 0, "look_ahead": 10},
}


def share(hits):
    hits = list(hits)
    return f"{sum(hits)} of {len(hits)} ({np.mean(hits):.0%})" if hits else "none"


def updates_to_learn(run):
    """The first update at which the free-running loss is below 0.1."""
    losses = (pw.loss_and_gradient(model, DATA, 0)[0] for model in run.models)
    return next((update for update, loss in enumerate(losses) if loss < 0.1), np.inf)


def flips_into_a_cycle(events):
    flips = {e.value for e in events.decisive if (e.kind, e.period) == ("DFB", 1)}
    return any(e.value in flips for e in events.decisive if (e.kind, e.period) == ("BCB", 2))


def measure(arm):
    runs = [pw.train(pw.PLRNN.random(5, seed), DATA, **SETTINGS, **arm) for seed in SEEDS]
    found = [run.bifurcations(max_period=4) for run in runs]
    jumps = [(jump, events) for events in found for jump in events.jumps]
    swapped = [b.near(j.update) for a, b in itertools.permutations(found, 2) for j in a.jumps]
    learning = np.median([updates_to_learn(run) for run in runs])
    peak = np.median([run.gradient_norms[20:].max() for run in runs])
    return {
        "Runs that end with a free-running loss below 0.01": share(
            pw.loss_and_gradient(run.model, DATA, 0)[0] < 0.01 for run in runs
        ),
        "Median updates to a free-running loss of 0.1": f"{learning:g}",
        "Runs with a DFB and a BCB at once": share(map(flips_into_a_cycle, found)),
        "Runs with a leap": share(len(run.leaps) > 0 for run in runs),
        "Jumps, and those that go up": f"{len(jumps)}, {sum(j.factor > 1 for j, _ in jumps)}",
        "Jumps that coincide with an event": share(bool(e.near(j.update)) for j, e in jumps),
        "Chance: a random update": f"{np.mean([events.chance for _, events in jumps]):.0%}",
        "Chance: another seed's events": f"{np.mean([bool(near) for near in swapped]):.0%}",
        "Events that coincide with a jump": share(
            any(abs(jump.update - value) <= events.reach for jump in events.jumps)
            for events in found
            for value in {event.value for event in events.decisive}
        ),
        "Median peak gradient norm after update 20": f"{peak:.3g}",
    }


def main():
    columns = [measure(arm) for arm in ARMS.values()]
    print("| | " + " | ".join(ARMS) + " |\n" + "|---" * (len(ARMS) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} | " + " | ".join(column[name] for column in columns) + " |")


if __name__ == "__main__":
    main()
