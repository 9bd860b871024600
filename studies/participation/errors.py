from django.utils.functional import Promise

from studies.errors import Refusal


class TaskRefusal(Refusal):
    """A refusal worded for a participant, with its HTTP status and a reason that the page can act on.

    Its message is translated when it is read, which is done in the study's language.
    """

    def __init__(self, message: str | Promise, status: int = 409, reason: str = "refused") -> None:
        super().__init__(message)
        self.status, self.reason = status, reason
