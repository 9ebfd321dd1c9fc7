"""The text of PDFs, Word files, web pages and mails."""
