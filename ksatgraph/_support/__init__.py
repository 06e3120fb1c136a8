"""What every package needs, once."""
