"""Reports: their files, tables, plots and page."""
