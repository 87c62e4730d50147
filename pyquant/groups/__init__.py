"""Shares by group: each group's error rates, the fit in each, and the pooling of small ones."""
