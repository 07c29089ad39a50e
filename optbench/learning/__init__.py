"""The lecture's topics other than optimisation: their suites, learning algorithms and plots."""
