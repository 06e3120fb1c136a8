"""Cases on which the errors that ksatgraph prints are compared with the truth."""
