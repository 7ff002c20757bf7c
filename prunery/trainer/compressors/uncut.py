"""For jobs that only train or only quantize."""

from prunery.trainer.candidate import Candidate
from prunery.trainer.compressors.base import Compressor, Structure


class Uncut(Compressor):
    can_cut = False

    def describe(self, candidate: Candidate) -> Structure:
        return Structure(removed=0.0)
