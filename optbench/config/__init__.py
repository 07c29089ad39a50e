"""Parse and validate an experiment's config, from YAML or a dict."""
