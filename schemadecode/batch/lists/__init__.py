"""Lists of records: found in a document, mapped to the schema, copied, and accounted for."""
