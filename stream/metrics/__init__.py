"""Describe the fleet and the pipeline to Prometheus."""
