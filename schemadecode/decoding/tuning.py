"""Every number that the decoder is tuned by. eval/check_decoder.py shows what a change does."""

# Bounds on work.
MOST_STEPS = 64  # tokens of a member or a value that can be taken back
PASSES_FOR_A_TOKEN = 8  # past this, a request goes back no more
MOST_TRIES = 6  # of a member that repeats, or of the runners-up of a listed value
FEW_TRIES = 2  # of the runners-up of any other value
MOST_REFUSALS = 12  # in one step, after which only the known ending is left
FEW = 256  # tokens or letters, which can be tried one by one
MOST_PLACES = 64  # of a text in the source, that are followed for a copy or ranked for a span
LONG = 64  # bytes, of a copy or an ending

# Lengths.
HEAD = 8  # tokens of a value that are weighed: more would count against a long one for its length
LEAST_COPY = 4  # bytes, of a copy that did not begin with its string
PHRASE = 20  # bytes, which do not come again by chance
SENTENCE = 5  # words
REACH = 40  # characters before a value, in which its label is looked for
STEM = 4  # letters, so that "Ship to" counts as the label of `shipping`
ROUNDS = 3  # make a loop
PATIENCE = 256  # tokens that may bring nothing new
FOR_EACH_WORD = 4  # further tokens, since each word of the source may get a label

# By how many nats one thing is likelier than another.
CLEAR = 2.0
FAR = 4.0
SURE = 6.0
NEVER = 9.0  # by itself, a model would never write the other

# Lowering what was said before.
CLOSING = 0.25  # a power of one closing token's probability, which understates that of a string's end
USUAL_CHANCE = 0.9  # of a token whose probability another loop has not told us
NOTHING_NEW = -4.6  # a list ends once the best start of a new item has under 1%
SHARPER = 0.5  # with each try, more of a path counts as spent, so that the next one leaves it earlier

# Weighing values.
USUAL_ALLOWANCE = 2.0
RECORD_SHARE = 0.75  # of the allowance, for a value that brings the rest of a record with it
WORTH_WRITING = -1.1  # a chance of 25%: F1 gains from a value that is right half as often as F1 itself
GAP_SHARE = 1 / 3  # most of a gap is the model's habit for the field, and a value's own tokens say far more
SLACK = 2.5  # nats that the source and the examples may make up for
