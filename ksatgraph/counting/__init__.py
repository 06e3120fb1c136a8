"""The number of models, marginals and samples of one formula."""
