"""Readers that turn other files into session records. None of them writes to its source."""

MALFORMED = (ValueError, TypeError, AttributeError, LookupError, OverflowError)
"""What a reader raises where a value is not of the shape that it expects."""
