"""Rows with the design that drew them, and the variances that follow from it."""
