"""The one kind of error that users see without a traceback."""


class DgawatchError(Exception):
    """A refusal whose message says where, what was found and what to do."""
