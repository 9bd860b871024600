class Refusal(Exception):
    """Pairlab will not do what was asked. The message tells the person why, and what to change."""
