"""What a trial may be, and how the next one is chosen."""
