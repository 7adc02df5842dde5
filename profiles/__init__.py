"""Models and providers as data, resolved into routes."""
