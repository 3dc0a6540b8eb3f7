"""Tests that any reader must pass, for the packages that add one."""

from sessionyard.testing.contract import ReaderContract

__all__ = ["ReaderContract"]
