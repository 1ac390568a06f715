"""Predictive models, their solvers, and scoring on held-out rows."""
