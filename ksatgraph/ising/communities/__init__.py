"""Finding the groups of a graph, by Belief Propagation from a spectral start.

`recovery` checks the call and `choice` picks a model. `fitting` fits each candidate, with the BP of `two_equal` or
`general`, from the guesses that `starts` makes of the eigenvectors in `spectral`.
`labelling` turns the user's labels into numbers, for `side` and for `scoring`.

A constant that is said to be from trials was set by trials on generated block models, and has no derivation.
"""
