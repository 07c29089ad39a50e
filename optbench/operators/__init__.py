"""Sampling, selection and variation, shared by the population methods."""
