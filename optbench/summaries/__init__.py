"""Format rankings and statistics as sentences, text tables and Markdown."""
