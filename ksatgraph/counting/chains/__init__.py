"""log Z by annealing many Markov chains, one to each bit of a vector. docs/estimates.md has the method.

`layout` arranges a formula for the kernels in `sweeps`, which toss `coins`, and in `violations`. A `block` of chains
follows a `schedule` down and up again, `judging` turns their weights into a value, an error and a bound, `scouts` look
for what they missed, and `rounds` repeats all that with more effort. `population` reads the chains' last states, and
`estimate` is the public call.
"""
