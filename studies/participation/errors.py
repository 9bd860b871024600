from studies.errors import Refusal


class TaskRefusal(Refusal):
    """A refusal worded for a participant, with its HTTP status."""

    def __init__(self, message: str, status: int = 409) -> None:
        super().__init__(message)
        self.status = status
