"""Plain data and small utilities that every other layer may use."""

__version__ = "0.2.0"
