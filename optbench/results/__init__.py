"""The record of an experiment (results.sqlite), its migrations, and the files that are exported from it."""
