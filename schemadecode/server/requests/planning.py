"""From a checked request to the sequences that will answer it. All that can be refused is refused here."""

from __future__ import annotations

from dataclasses import dataclass

from ...calibration.folder import Fitted
from ...documents.pool import Pool
from ...errors import SchemaDecodeError, subject_of
from ...requests.request import FREE_TEXT, ChatOptions, Request, is_its_task
from ...scheduling.runtime import Runtime
from ...scheduling.sequence import Sequence
from ...schema.grammars.load import load_grammar
from ...schema.load.schema_text import SchemaText
from ...schema.loading import load
from ...schema.quote import KEYWORD
from ...settings.parts import GrammarOptions, Limits
from ..config import Config
from ..errors import ApiError, blamed, blaming, unknown_model
from .files import Attached, read_files
from .history import as_own_turns, as_turns
from .settings import seed_for, settings_for
from .shapes import ChatRequest
from .source import Source
from .tools import tools_for

_ANY_OBJECT = SchemaText('{"type": "object"}')


@dataclass(frozen=True)
class Plan:
    request: ChatRequest
    sequences: list[Sequence]  # one for each choice
    closed_finish_reason: str
    source: Source
    warnings: list[str]  # about keywords that have no effect
    files: list[Attached]


def plan_for(body: ChatRequest, runtime: Runtime, config: Config, readers: Pool, started: float) -> Plan:
    if body.model != config.served_name:
        raise unknown_model(body.model, config.served_name)
    files = read_files(body.messages, readers)
    request, source, warnings = _as_request(body, runtime, config)
    try:
        prepared = runtime.prepare(request)
        tools = request.chat and request.chat.tools
        form = tools and tools.form
        takes_prose = not (prepared.form.document or request.grammar) or bool(tools and tools.prose_is_answer)
        may_answer = takes_prose and not body.tool_choice.demands_call
        own = as_own_turns(body.messages, form.between is not None) if form else None
        first = runtime.sequence(prepared, own or as_turns(body.messages, may_answer))
        if first.error:
            raise first.error
    except SchemaDecodeError as error:
        raise _refusal(error, body) from error
    first.created = started  # a timeout covers the whole request
    if prepared.form.document:
        warnings += [f"{body.form_param}: {finding}" for finding in prepared.compiled.schema.warnings]
    sequences = [first.twin(seed_for(body, index)) for index in range(body.n)]
    return Plan(
        body, sequences, body.closed_finish_reason or config.closed_finish_reason, source, warnings, files
    )


def _as_request(body: ChatRequest, runtime: Runtime, config: Config) -> tuple[Request, Source, list[str]]:
    fitted = _fitted_for(body, runtime.fitted)
    settings = settings_for(body, config, fitted)
    is_quoted = settings.grounded or f'"{KEYWORD}":true' in body.model_dump_json(
        include={"response_format", "tools", "refs"}
    )
    source = Source.of(body.messages, is_quoted) if body.source is None else Source(body.source)
    settings = settings.but(
        source=source.text,
        chat_template_kwargs=runtime.model.chat.defused(settings.chat_template_kwargs),
    )
    tools, warnings = tools_for(body, runtime.model.chat, settings)
    schema, outline = (
        (fitted.schema, fitted.schema.outline)
        if fitted and not body.response_format.json_schema
        else _schema(body)
    )
    if tools and tools.is_required and schema is not FREE_TEXT:
        with blaming(body.form_param):  # no reply will use it, but it must be sound
            warnings += [
                f"{body.form_param}: {each}"
                for each in Request(schema, settings.but(examples=())).check().warnings
            ]
        schema = FREE_TEXT
    chat = ChatOptions(tools, outline, tuple(body.stop), body.top_logprobs if body.logprobs else None)
    with blaming(body.form_param):
        grammar = load_grammar(body.grammars, reads_files=False)
    return Request(schema, settings, chat, fitted, grammar=grammar), source, warnings


def _fitted_for(body: ChatRequest, fitted: Fitted | None) -> Fitted | None:
    """A request that names no schema and no tools is for the model's own task."""
    if fitted is None or body.tools or body.grammars:
        return None
    if body.response_format.json_schema is None:
        is_text = "response_format" in body.model_fields_set and body.response_format.type == "text"
        return None if is_text else fitted
    with blaming(body.form_param):
        return fitted if is_its_task(fitted, _schema(body)[0], GrammarOptions(refs=body.refs)) else None


def _schema(body: ChatRequest) -> tuple[SchemaText, str | None]:
    """With its wording for the prompt."""
    given = body.response_format.json_schema
    if given is None:
        is_text = body.response_format.type == "text"
        return (FREE_TEXT, None) if is_text else (_ANY_OBJECT, "Answer with a JSON object.")
    with blaming(body.form_param):
        schema = load(given.document, Limits())
        return schema, "\n".join(filter(None, [given.description, schema.outline]))


def _refusal(error: SchemaDecodeError, body: ChatRequest) -> ApiError:
    limit = "max_completion_tokens" if body.max_completion_tokens else "max_tokens"
    places = {
        "schema": (body.form_param, "invalid_schema"),
        "grammar": (body.form_param, "invalid_schema"),
        "tools": ("tools", "invalid_schema"),
        "prompt": ("messages", "invalid_value"),
        "context": ("messages", "context_length_exceeded"),
        "max_tokens": (limit, "invalid_value"),
        "penalty": ("logit_bias" if body.logit_bias else "penalty", "invalid_value"),
    }
    subject = subject_of(error) or "messages"
    return blamed(error, *places.get(subject, (subject, "invalid_value")))
