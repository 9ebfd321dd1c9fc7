"""What one file may ask of its reader. docs/documents.md states each."""

BYTES = 100 << 20
UNPACKED = 256 << 20
CHARACTERS = 4_000_000  # tokenising takes over a hundred bytes of memory for each
CELLS = 2_000_000  # of one table
PAGES = 2000
PIXELS = 64_000_000  # of one picture
PICTURES = 200  # that go through OCR, a PDF's pages among them
ATTACHMENTS = 100
NESTING = 5  # of attachments in attachments
SECONDS = 60.0  # for the file, and again for each picture
MEMORY = 3 << 29
