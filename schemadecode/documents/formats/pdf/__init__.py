"""PDFs, through PDFium."""
