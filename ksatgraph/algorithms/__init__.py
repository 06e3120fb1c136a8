"""Graph algorithms on one formula."""
