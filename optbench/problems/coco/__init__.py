"""COCO's suites."""
