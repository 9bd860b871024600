class InferenceError(Exception):
    """A fault that trying again will not cure. The message tells the person what to change."""


class UnreadablePhoto(InferenceError):
    pass
