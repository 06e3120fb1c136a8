"""One engine to a module. Each answers the questions of `base.Engine` about a residual formula."""
