"""Values that were computed independently of this project."""

# k, d_ms, d_con, d_pure, d_sat
THRESHOLDS = [
    (2, 1.162518258, 2.0, 2.0, 2.0),
    (3, 0.879235891, 1.343106189, 4.910814965, 12.801),
    (4, 0.869538821, 1.245145704, 6.178238718, 39.724),
    (5, 0.923568756, 1.263509266, 7.017802665, 105.585),
]
# k, d, beta, entropy, variable term, clause term, variance of a marginal
BETHE = [
    (2, 1.0, None, 0.5453875583, 0.3925969411, -0.1527906172, 0.03195532),
    (3, 0.4, None, 0.6753260548, 0.6396493589, -0.0356766959, 0.00206333),
    (3, 1.0, None, 0.6485281162, 0.5590634318, -0.0894646844, 0.00524658),
    (3, 1.3, None, 0.6350976350, 0.5186054723, -0.1164921627, 0.00688026),
    (3, 3.0, None, 0.5585447197, 0.2868847715, -0.2716599482, 0.01673644),
    (3, 4.5, None, 0.4902474966, 0.0779761440, -0.4122713526, 0.02644220),
    (3, 9.0, None, 0.2785136196, -0.5999875447, -0.8785011644, 0.06485370),
    (4, 1.2, None, 0.6737784160, 0.6156502018, -0.0581282142, 0.00134670),
    (4, 6.0, None, 0.5961486790, 0.3045389484, -0.2916097306, 0.00702081),
    (5, 7.0, None, 0.6486854210, 0.4707827506, -0.1779026704, 0.00185546),
    (3, 4.5, 1.0, 0.5693921176, 0.3212790140, -0.2481131036, 0.00848581),
]
ENTROPY, VARIABLE_TERM, CLAUSE_TERM = BETHE[3][3:6]
# At k = 3: depths 1 to 8 at d = 1.3, and the limit at d = 3.5
GAPS = [0.2389771, 0.1137724, 0.0503887, 0.0214022, 0.0089880, 0.0037670, 0.0015783, 0.0006612]
GAP_LIMIT = 0.263534
# degree, delta, survey, accuracy, entropy
BROADCAST = [
    ("regular:2", 0.1, None, 0.82192, 0.39587),
    ("regular:3", 0.15, None, 0.84737, 0.35262),
    ("poisson:3", 0.25, "bec:0.9", 0.69213, 0.54659),
    ("regular:2", 0.2, "bsc:0.3", 0.74744, 0.51693),
]
# a, b, accuracy, entropy
BLOCK_MODELS = [
    (5, 1, 0.74251, 0.33253644),
    (8, 2, 0.85415, 0.24139356),
    (4, 2, 0.5, 0.60819766),
    (3, 3, 0.5, 0.69314718),
]
# k, and in clauses per variable with twice the published error or a unit of the last digit: clustering and condensation
# from "Clusters of solutions and replica symmetry breaking in random k-satisfiability", whose last digits are a
# population's, and satisfiability from "Threshold values of random K-SAT from the cavity method".
PHASES = [
    (3, (3.86, 0.01), (3.86, 0.01), (4.26675, 3e-4)),
    (4, (9.38, 0.01), (9.547, 0.005), (9.931, 0.002)),
    (5, (19.16, 0.02), (20.80, 0.02), (21.117, 0.002)),
]
