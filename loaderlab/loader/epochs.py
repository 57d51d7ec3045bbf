"""The number of a loader's next epoch. The loader, its dataset and its sampler all ask here."""


class Epochs:
    """The user, a trainer and each pass can all change the number.

    Accelerate and Fabric count passes from 0, even after the user has chosen epoch 30.
    The user's own sampler, if it counts epochs, is kept in step in both directions.
    """

    def __init__(self, given_sampler: object) -> None:
        self._given_sampler = given_sampler
        self._samplers_count = 0
        self._trainers_count = -1
        self._ahead_of_trainer = 0
        self._just_chosen = False
        self._next = 0

    @property
    def next(self) -> int:
        self._notice_samplers_choice()
        return self._next

    def choose(self, epoch: int) -> None:
        """The user's choice. A trainer that only goes on counting does not undo it."""
        self._next = epoch
        self._just_chosen = True
        self._tell_sampler()

    def follow(self, count: int) -> None:
        """A trainer's number for the pass. It may give the same one several times."""
        self._notice_samplers_choice()
        goes_on = count in (self._trainers_count, self._trainers_count + 1)
        if self._just_chosen and (goes_on or count == 0):
            self._ahead_of_trainer = self._next - count
        elif not goes_on:
            self._ahead_of_trainer = 0
        self._next = count + self._ahead_of_trainer
        self._trainers_count = count
        self._just_chosen = False
        self._tell_sampler()

    def begin(self, epoch: int) -> None:
        """Count this epoch as begun, unless another has been chosen meanwhile."""
        if self._next == epoch:
            self._next = epoch + 1
            self._just_chosen = False

    def _notice_samplers_choice(self) -> None:
        """The user may have called `set_epoch` on their own sampler."""
        count = getattr(self._given_sampler, "epoch", 0)
        if isinstance(count, int) and count != self._samplers_count:
            self._samplers_count = self._next = count
            self._just_chosen = True

    def _tell_sampler(self) -> None:
        if hasattr(self._given_sampler, "set_epoch"):
            self._given_sampler.set_epoch(self._next)
        self._samplers_count = getattr(self._given_sampler, "epoch", 0)
