# Our own regression suite. The texts are made up, and the expected values are model-labelled.
model: HuggingFaceTB/SmolLM2-135M-Instruct
settings:
  max_tokens: 160
  penalty: {repetition: 1.3, dry_multiplier: 0.8}
cases:
  - name: copies a name from the text
    schema: {type: object, properties: {city: {type: string}}, required: [city], additionalProperties: false}
    prompt: "Which city is named? The night train reaches Lisbon at seven."
    expected: {city: Lisbon}
  - name: fills in a review
    schema: review
    prompt:
      - {role: user, content: The Comet toaster burns every slice. One star.}
      - {role: assistant, content: '{"product": "Comet toaster", "sentiment": "negative", "stars": 1}'}
      - {role: user, content: I love the Nimbus pillow. Five stars.}
    expected: {product: Nimbus pillow, sentiment: positive}
  - name: writes a real date
    schema: {type: string, format: date}
    prompt: "The harbour opened on 2019-03-14. When did it open?"
    settings: {show_schema: false}
  - name: ends a list that would loop
    schema: {type: object, properties: {words: {type: array, items: {type: string}}}, required: [words], additionalProperties: false}
    prompt: List all the words that have to do with trains.
    settings: {show_schema: false, max_tokens: 480}
  - name: stays valid on a tight budget
    schema: invoice
    prompt: Invoice 17 from Brisk to Halo, for two kettles at 24 euros each.
    settings: {max_tokens: 56}
  - name: quotes from the text, and leaves out what it lacks
    schema: ../examples/booking.schema.json
    prompt: A table for 5 at Nando's, please, under Tom O'Neill.
    settings: {grounded: true, examples: ../examples/bookings.worked.jsonl}
    expected: {restaurant: Nando's, people: 5, when: null, guest: Tom O'Neill}
  - name: flags a fraction in an integer field
    schema: {type: object, properties: {temperature: {type: integer}}, required: [temperature]}
    prompt: Her temperature is 98.6 F.
    expected: {temperature: 98}
    overruled: [/temperature]
  - name: fills in the arguments of a tool
    schema:
      type: function
      function:
        name: get_weather
        parameters: {type: object, properties: {city: {type: string}}, required: [city]}
    prompt: What is the weather in Lisbon?
    expected: {city: Lisbon}
    overruled: []
