"""Measures of dependence between a dataset's columns, and with its target."""
