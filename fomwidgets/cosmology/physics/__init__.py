"""Distances, growth and spectra: what today's data and the surveys are computed from."""
