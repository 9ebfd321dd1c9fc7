"""Measurements: conformance, validity, extraction accuracy and regression suites."""
