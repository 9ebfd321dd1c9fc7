import json

import pytest

from schemadecode import extract


@pytest.fixture
def job(undecided):
    """`mind` gives the model's answer to a text. By default it has no opinion, and the names decide."""

    def run(input, schema, mind=lambda text: None, summary=False, **settings):
        def answers(text):
            asked.append(text)
            return {json.dumps(mind(text), ensure_ascii=False): 1}

        usual = {"schema": schema, "model": undecided(answers), "show_schema": False, "progress": False}
        found = extract([input] if isinstance(input, str) else input, **usual | settings)
        return found if summary else found.to_rows()[0]

    run.asked = asked = []
    return run
