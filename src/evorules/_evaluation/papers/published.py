"""The figures printed in the two papers. Accuracies are in percent.

J. Jędrzejowicz and P. Jędrzejowicz (2018), Incremental gene expression programming classifier with
metagenes and data reduction, Complexity. W. Pei, B. Xue, L. Shang and M. Zhang (2019), Reuse of
program trees in genetic programming with a new fitness function in high-dimensional unbalanced
classification, GECCO Companion.
"""

from evorules._evaluation.taguchi import Factor

VARIANTS = ("inc-gep1", "inc-gep2", "inc-gep3")
GP_METHODS = ("gp-acc", "gp-ave", "gp-corr-min", "gp-new")

# 2018, Table 4: the levels tried on Sea. "rows" is the percentage of rows kept, RB and RM alike.
SEA_FACTORS = (
    Factor("chunk_size", (5000, 2500, 100)),
    Factor("attributes", (3, 2, 1)),
    Factor("rows", (30, 20, 10)),
    Factor("base_rules", (30, 20, 10)),
)

# Table 2: those four settings for each stream.
STREAM_SETTINGS = {
    "airlines": (10000, 4, 50, 20),
    "bank": (400, 13, 10, 20),
    "banknote": (120, 4, 80, 50),
    "breast": (30, 4, 20, 20),
    "chess": (50, 7, 50, 20),
    "diabetes": (60, 3, 80, 30),
    "electricity": (4000, 4, 50, 30),
    "heart": (30, 11, 90, 20),
    "image": (100, 15, 50, 20),
    "internet_ads": (500, 500, 70, 60),
    "ionosphere": (60, 30, 50, 20),
    "luxembourg": (50, 11, 80, 30),
    "sea": (2500, 2, 10, 30),
    "usenet2": (20, 60, 50, 20),
}

# Table 3: mean and standard deviation for each variant.
STREAM_ACCURACY = {
    "airlines": ((62.56, 2.339), (63.79, 2.029), (61.24, 3.108)),
    "bank": ((93.31, 1.867), (88.79, 0.461), (89.98, 0.985)),
    "banknote": ((93.07, 1.436), (93.01, 1.356), (93.41, 1.199)),
    "breast": ((82.13, 0.720), (74.38, 0.654), (76.37, 0.536)),
    "chess": ((85.94, 1.676), (84.16, 0.897), (77.34, 0.549)),
    "diabetes": ((85.01, 0.932), (62.13, 0.245), (65.33, 0.453)),
    "electricity": ((88.13, 3.247), (95.39, 1.298), (92.67, 1.541)),
    "heart": ((83.91, 1.127), (78.95, 1.457), (77.33, 0.914)),
    "image": ((86.6, 2.358), (79.04, 1.298), (75.58, 1.598)),
    "internet_ads": ((91.47, 0.793), (95.67, 0.033), (94.92, 0.055)),
    "ionosphere": ((92.9, 1.002), (89.61, 0.972), (87.06, 0.839)),
    "luxembourg": ((100.00, 0.000), (100.00, 0.000), (100.00, 0.000)),
    "sea": ((81.12, 1.393), (83.28, 0.356), (84.56, 0.541)),
    "usenet2": ((78.15, 2.362), (74.24, 1.885), (69.78, 1.177)),
}

# Table 5: ten runs of each row of the L9 array on Sea, as fractions.
SEA_RESPONSES = (
    (0.816, 0.802, 0.798, 0.803, 0.806, 0.797, 0.820, 0.815, 0.820, 0.791),
    (0.815, 0.813, 0.804, 0.800, 0.802, 0.794, 0.803, 0.820, 0.811, 0.816),
    (0.736, 0.720, 0.744, 0.690, 0.735, 0.735, 0.737, 0.743, 0.711, 0.710),
    (0.823, 0.837, 0.839, 0.818, 0.828, 0.834, 0.837, 0.832, 0.821, 0.803),
    (0.837, 0.835, 0.832, 0.831, 0.833, 0.826, 0.831, 0.837, 0.830, 0.833),
    (0.756, 0.727, 0.742, 0.758, 0.759, 0.736, 0.742, 0.758, 0.742, 0.761),
    (0.796, 0.812, 0.799, 0.801, 0.809, 0.812, 0.807, 0.812, 0.791, 0.793),
    (0.793, 0.771, 0.780, 0.804, 0.809, 0.802, 0.808, 0.819, 0.800, 0.805),
    (0.759, 0.771, 0.785, 0.765, 0.740, 0.758, 0.761, 0.752, 0.774, 0.737),
)

# Table 6: each factor's three levels, as printed.
SEA_SIGNAL_TO_NOISE = (
    (-2.080, -1.920, -2.166),
    (-2.563, -1.798, -1.806),
    (-2.092, -1.962, -2.113),
    (-2.128, -2.093, -1.946),
)

# Table 7: each factor's three levels, as printed.
SEA_MEANS = (
    (0.9214, 0.9402, 0.9254),
    (0.9142, 0.9366, 0.9362),
    (0.9242, 0.9334, 0.9294),
    (0.9145, 0.9329, 0.9396),
)

# Table 8: seconds per 100 rows for each variant.
STREAM_SECONDS = {
    "airlines": (1.07, 0.39, 0.16),
    "bank": (0.75, 0.39, 0.20),
    "banknote": (6.63, 4.30, 1.09),
    "breast": (26.24, 11.03, 1.14),
    "chess": (5.37, 3.58, 2.39),
    "diabetes": (4.56, 3.65, 2.86),
    "electricity": (7.27, 2.53, 0.50),
    "heart": (18.81, 10.56, 5.61),
    "image": (14.43, 2.92, 0.91),
    "internet_ads": (13.08, 5.58, 2.10),
    "ionosphere": (10.54, 7.69, 3.70),
    "luxembourg": (0.79, 0.26, 0.16),
    "sea": (0.76, 0.34, 0.18),
    "usenet2": (17.80, 8.07, 3.13),
}

# Table 9: an accuracy reported elsewhere, and the method that reached it.
LITERATURE = {
    "airlines": (65.44, "FTDD"),
    "bank": (86.90, "IncSVM"),
    "breast": (72.20, "IncSVM"),
    "chess": (71.80, "EDDM"),
    "diabetes": (75.70, "IncN-B"),
    "electricity": (90.70, "KFCM"),
    "heart": (83.80, "IncSVM"),
    "ionosphere": (92.40, "IncEnsemble"),
    "luxembourg": (88.11, "FISH2"),
}

# 2019, Table 3: for each method the best, mean and standard deviation of balanced accuracy,
# gp-new's Wilcoxon mark against it, and the seconds that training took.
WIDE_RESULTS = {
    "armstrong": (
        (100.0, 87.63, 8.26, "+", 116.17),
        (100.0, 88.41, 6.09, "+", 114.86),
        (100.0, 91.62, 6.29, "+", 143.6),
        (100.0, 98.6, 3.56, "", 42.13),
    ),
    "leukemia": (
        (96.43, 78.07, 10.65, "+", 976.92),
        (93.75, 80.36, 7.3, "+", 975.7),
        (100.0, 85.6, 7.05, "=", 793.88),
        (90.18, 88.01, 4.47, "", 157.34),
    ),
    "dlbcl": (
        (97.22, 74.44, 13.48, "+", 733.43),
        (91.67, 68.89, 10.7, "+", 740.03),
        (100.0, 74.07, 14.15, "+", 670.87),
        (100.0, 86.2, 7.84, "", 153.92),
    ),
    "yeoh": (
        (86.04, 67.98, 10.15, "+", 779.75),
        (99.19, 82.14, 11.42, "+", 773.26),
        (100.0, 98.45, 3.02, "=", 703.08),
        (100.0, 97.44, 2.77, "", 152.78),
    ),
    "lung": (
        (100.0, 71.44, 16.1, "+", 3044.48),
        (97.62, 74.95, 13.12, "+", 3048.62),
        (100.0, 84.71, 9.79, "+", 2639.07),
        (100.0, 95.52, 6.2, "", 413.20),
    ),
}
