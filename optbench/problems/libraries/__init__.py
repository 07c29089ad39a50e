"""Suites from other libraries, which the extra `suites` installs."""
