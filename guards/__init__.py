"""Checks that stop a runaway session."""
