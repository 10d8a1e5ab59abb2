"""Which stretches of the data each update sees."""

import numpy as np

from plrnn_widgets.training.gradient import Batch
from plrnn_widgets.training.settings import Settings
from plrnn_widgets.training.trials import Trials

_WINDOW = 100
_LONGEST_WHOLE_TRIAL = 500
_UPDATES_PER_DRAW = 64


class Batches:
    """`batches[update]` depends on the seed and the update alone, so a pause changes nothing."""

    def __init__(self, trials: Trials, settings: Settings) -> None:
        longest = int(trials.lengths.max())
        whole = len(trials.lengths) > 1 and longest <= _LONGEST_WHOLE_TRIAL
        self.length = min(longest, settings.sequence_length or (longest if whole else _WINDOW))
        lengths = np.minimum(trials.lengths, self.length)
        counts = trials.lengths - lengths + 1
        self._starts = np.concatenate(list(map(np.arange, trials.starts, trials.starts + counts)))
        self._lengths = lengths.repeat(counts)
        self.size, self._seed = min(settings.batch_size, len(self._starts)), settings.seed
        everything = len(self._starts) == self.size
        self._only = Batch.of(self._starts, self._lengths) if everything else None
        self._drawn = -1, np.empty((0, 0), dtype=np.int64)

    def __getitem__(self, update: int) -> Batch:
        if self._only is not None:
            return self._only
        draw, row = divmod(update, _UPDATES_PER_DRAW)
        if draw != self._drawn[0]:
            generator = np.random.default_rng([self._seed, draw])
            shape = _UPDATES_PER_DRAW, self.size
            self._drawn = draw, generator.integers(len(self._starts), size=shape)
        chosen = self._drawn[1][row]
        return Batch.of(self._starts[chosen], self._lengths[chosen])
