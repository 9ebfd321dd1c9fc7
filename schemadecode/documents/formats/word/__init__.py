"""Word files, through python-docx."""
