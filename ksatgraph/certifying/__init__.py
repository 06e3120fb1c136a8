"""Finding certificates, and running the checker in `ksatgraph.proofs` on all cores. No claim rests on the search."""
