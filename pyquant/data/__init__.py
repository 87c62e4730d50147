"""Checking tables, and encoding their labels and features."""
