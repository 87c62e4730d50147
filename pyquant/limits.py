"""Sizes past which input is refused at once. Each is well above real use."""

MAX_CLASSES = 5_000
MAX_CATEGORIES = 10_000  # distinct values in one text or categorical feature
MAX_BINS = 10_000
MAX_SUBSETS = 100_000
MAX_REPLICATES = 1_000_000
MAX_ESTIMATES = 10_000  # groups × classes in one result
MAX_REPEATED_ROWS = 50_000_000  # training rows after `freq_weights` are expanded
MAX_DENSE_CELLS = 200_000_000  # of a sparse matrix, for methods that need it dense
MAX_STREAMED_SUMS = 50_000_000  # kept for a target in chunks: groups, strata and clusters × width
