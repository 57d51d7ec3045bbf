"""The number of a loader's next epoch, which the user, a trainer and each pass can all change."""


class Epochs:
    """Accelerate and Fabric count passes from 0, even after the user has chosen epoch 30."""

    def __init__(self) -> None:
        self.next = 0
        self._just_chosen = False
        self._trainers_count = -1
        self._ahead_of_trainer = 0

    def choose(self, epoch: int) -> None:
        """The user's choice. A trainer that only goes on counting does not undo it."""
        self.next, self._just_chosen = epoch, True

    def follow(self, count: int) -> None:
        """A trainer's number for the pass. It may give the same one several times."""
        goes_on = count in (self._trainers_count, self._trainers_count + 1)
        if self._just_chosen and (goes_on or count == 0):
            self._ahead_of_trainer = self.next - count
        elif not goes_on:
            self._ahead_of_trainer = 0
        self.next, self._trainers_count = count + self._ahead_of_trainer, count
        self._just_chosen = False

    def begin(self, epoch: int) -> None:
        """Count this epoch as begun, unless another has been chosen meanwhile."""
        if self.next == epoch:
            self.next, self._just_chosen = epoch + 1, False
