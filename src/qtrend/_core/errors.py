"""The one exception that is qtrend's own."""


class ConvergenceError(RuntimeError):
    """No fit could be certified as optimal; the message says why and what to change."""
