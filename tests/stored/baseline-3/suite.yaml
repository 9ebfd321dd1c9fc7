schema: {type: integer}
cases:
  - {name: one, prompt: seven, expected: 7}
  - {name: rows, file: rows.jsonl}
