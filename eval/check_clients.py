"""Has the agent frameworks, with their default settings, get a typed object from a running server.

    pip install openai-agents dspy 'pydantic-ai-slim[openai]'
    python eval/check_clients.py http://127.0.0.1:8000/v1

The two agents must also call a tool on the way. It needs a model that can choose one, such as SmolLM2-360M.
"""

import os
import sys
from collections.abc import Callable

from pydantic import BaseModel

QUESTION = "Use the tool to look up the age of my dog Rex. Then describe him."
calls: list[str] = []


class Pet(BaseModel):
    name: str
    age: int


def look_up_age(name: str) -> int:
    """Look up a pet's age in years."""
    calls.append(name)
    return 7


def with_openai(model: str) -> object:
    import openai

    responses, asking = openai.OpenAI().responses, {"model": model, "input": "My dog Rex is 7. Describe him."}
    with responses.stream(**asking, text_format=Pet) as stream:
        assert isinstance(stream.get_final_response().output_parsed, Pet)
    return responses.parse(**asking, text_format=Pet).output_parsed


def with_pydantic_ai(model: str) -> object:
    from pydantic_ai import Agent

    return Agent(f"openai:{model}", output_type=Pet, tools=[look_up_age]).run_sync(QUESTION).output


def with_agents_sdk(model: str) -> object:
    from agents import Agent, Runner, function_tool

    agent = Agent("vet", model=model, output_type=Pet, tools=[function_tool(look_up_age)])
    return Runner.run_sync(agent, QUESTION).final_output


def with_dspy(model: str) -> object:
    import dspy

    class Describe(dspy.Signature):
        text: str = dspy.InputField()
        pet: Pet = dspy.OutputField()

    with dspy.context(lm=dspy.LM(f"openai/{model}", api_base=sys.argv[1], cache=False)):
        return dspy.Predict(Describe)(text="My dog Rex is 7.").pet


def passes(client: Callable[[str], object], model: str) -> bool:
    calls.clear()
    try:
        found = client(model)
    except Exception as error:
        found = error
    print(f"{client.__name__}: {found!r:.300}, after {len(calls)} calls of the tool", flush=True)
    return isinstance(found, Pet) and (bool(calls) or client not in (with_pydantic_ai, with_agents_sdk))


def main() -> None:
    os.environ |= {"OPENAI_BASE_URL": sys.argv[1], "OPENAI_API_KEY": "none"}
    os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}  # stay local
    import openai

    model = openai.OpenAI().models.list().data[0].id
    results = [passes(each, model) for each in (with_openai, with_pydantic_ai, with_agents_sdk, with_dspy)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
