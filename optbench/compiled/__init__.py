"""The only importer of numba: decorators, the cache of compiled code, calls out of it, and array helpers."""
