"""Random k-SAT as n grows."""
