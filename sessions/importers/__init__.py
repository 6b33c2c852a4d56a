"""Readers that turn other files into session records. None of them writes to its source."""
