"""Digests of code, objects and files read, which decide whether a stored value remains valid."""
