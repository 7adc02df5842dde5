"""Settings, paths and errors."""
