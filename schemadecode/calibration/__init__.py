"""What a fitted folder brings to a request: its schema, its settings and its calibration."""
