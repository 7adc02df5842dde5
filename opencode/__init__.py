"""What tokenweir knows about its client."""
