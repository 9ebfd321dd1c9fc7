model: HuggingFaceTB/SmolLM2-135M-Instruct
cases:
  - {name: stars, schema: schema.json, prompt: Superb kettle. Five stars., settings: {penalty: 1.3}}
