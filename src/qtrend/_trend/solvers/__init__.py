"""Piecewise polynomials along sorted positions. `choice` lists the solvers."""
