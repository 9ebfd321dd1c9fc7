"""A worked extraction job: reviews in, records out, and a table at the end. Run it again to resume.

The reviews are made up, and the worked examples are model-labelled.
"""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from schemadecode import convert, extract

HERE = Path(__file__).parent


class Review(BaseModel):
    product: str
    sentiment: Literal["positive", "mixed", "negative"]
    stars: Annotated[int, Field(ge=1, le=5)] | None


summary = extract(
    HERE / "reviews.jsonl",
    schema=Review,
    examples=HERE / "worked.jsonl",
    output="reviews.out.jsonl",
    confidence=True,
)
print(summary)

for line in Path("reviews.out.jsonl").read_text("utf-8").splitlines():
    row = json.loads(line)
    doubtful = [pointer for pointer, probability in row.get("confidence", {}).items() if probability < 0.5]
    print(row["id"], row["value"] or row["error"], f"(check {', '.join(doubtful)})" if doubtful else "")

convert("reviews.out.jsonl", "reviews.out.csv")
