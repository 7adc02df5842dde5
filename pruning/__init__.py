"""What to stub and when, and how to get it back."""
