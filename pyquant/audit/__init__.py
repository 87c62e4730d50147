"""Shares from a model's outputs on every row, and true labels on a drawn few of the same rows."""
