"""From words at their places to paragraphs and tables. PDFs and scans share it."""
