"""Halves the range between the highest rate that passed and the lowest that failed."""

from prunery.search.base import Searcher, Trial
from prunery.spec.seams import SEARCHES


class Bisecting(Searcher):
    def upcoming(self):
        if len(self.state.history) == 3:
            return "minimal_step"
        failed = [trial.rate for trial, result in self.state.history if not result.passed]
        step = (min(failed, default=0.8) - self.state.best_rate) / 2
        return Trial("search", round(self.state.best_rate + step, 6), step, patience=1)


SEARCHES["bisecting"] = Bisecting
