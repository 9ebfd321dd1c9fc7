"""A type's schema for the mask: every ordinary value that the type takes, and as few others as may be."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic.types import ByteSize, EncodedBytes, EncodedStr

from ..load import versions
from ..validate.validator import READ_AS
from . import networks, numbers, strings, temporal
from .basic import NUMBER_KEYWORDS, BasicGenerator, Json, number_keywords
from .plain import PlainGenerator
from .refusals import Refusals, is_input_validator, is_pydantics, parts

_TEMPORAL = ("date", "time", "datetime", "timedelta")
_LENGTHS = {"min_length": "min", "max_length": "max"}
_NUMERIC = (*NUMBER_KEYWORDS, "max_digits", "decimal_places")


class TightGenerator(PlainGenerator, BasicGenerator):
    def generate(self, schema: Any, mode: Any = "validation") -> Json:
        self._refusals = Refusals(schema)
        self._has_exact_numbers = any(part["type"] in ("decimal", "fraction") for part in parts(schema))
        self._exact = "object" if any(map(is_input_validator, parts(schema))) else "digits"
        result = super().generate(schema, mode)
        for inner, _ in versions.walk(result):
            if inner.get("type") == "string":
                _narrow(
                    inner, networks.by_format(inner.get("format")) or strings.by_format(inner.get("format"))
                )
        return result

    def generate_inner(self, schema: Any) -> Json:
        caveat = self._refusals.check(schema)
        result = super().generate_inner(schema)
        if late := _late_constraints(schema):
            result = self._constrained(result, late, schema["schema"])
        if caveat:
            (self.resolve_ref_schema(result) if "ref" in schema else result)[versions.CAVEAT] = caveat
        return result

    def _constrained(self, result: Json, constraints: Json, inner: Any) -> Json:
        """Adds what Pydantic checks in a step of its own, as it does on a union or after a validator."""
        result = {key: value for key, value in result.items() if key not in _NUMERIC}
        leaves = list(self._leaves(inner))
        kinds = {leaf["type"] for leaf in leaves}
        times = [leaf for leaf in leaves if leaf["type"] in _TEMPORAL]
        if name := next(iter(constraints.keys() & _LENGTHS), None):
            if result.get("format") in strings.BASE64:  # the length is that of what it decodes to
                del result[f"{_LENGTHS[name]}Length"]
                _narrow(result, strings.decoded_length(result["format"], constraints))
                return result
            counts = {
                f"{_LENGTHS[name]}{noun}": constraints[name] for noun in ("Length", "Items", "Properties")
            }
            return result | counts
        if times:
            _narrow(result, temporal.bounds(times[0] | constraints))
        elif not numbers.are_numbers(constraints.values()):
            result[versions.CAVEAT] = _unsteered(constraints)
        elif kinds & {"decimal", "fraction"}:
            exact = numbers.decimal if "decimal" in kinds else numbers.fraction
            _narrow(result, {"anyOf": [*exact(constraints), {"type": "null"}]})
        else:
            result |= number_keywords(constraints)
            if "str" in kinds:
                result[versions.CAVEAT] = _unsteered(constraints)
        return result

    def _leaves(self, schema: Any) -> Iterator[Json]:
        """The core schemas that may read a value first."""
        schema = self._refusals.resolved(schema)
        if schema["type"] == "union":
            for choice in schema["choices"]:
                yield from self._leaves(choice[0] if isinstance(choice, tuple) else choice)
        elif schema["type"] in ("nullable", "default", "function-after", "function-before", "function-wrap"):
            yield from self._leaves(schema["schema"])
        elif schema["type"] in ("json-or-python", "lax-or-strict"):
            yield from self._leaves(schema.get("json_schema") or schema["lax_schema"])
        else:
            yield schema

    def chain_schema(self, schema: Any) -> Json:
        result = dict(super().chain_schema(schema))
        for step in schema["steps"][1:]:
            if "pattern" in step.get("schema", {}):
                _narrow(result, strings.pattern(step["schema"]["pattern"]))
        return result

    def str_schema(self, schema: Any) -> Json:
        result = super().str_schema(schema)
        if "pattern" in schema:
            del result["pattern"]
            result |= strings.pattern(schema["pattern"])
        if schema.get("strip_whitespace", self._config.str_strip_whitespace) and result.get("minLength"):
            result |= strings.long_enough_when_stripped(result["minLength"])
        return result

    def bytes_schema(self, schema: Any) -> Json:
        encoding = self._config.config_dict.get("val_json_bytes", "utf8")
        return strings.byte_string(encoding, schema.get("min_length", 0), schema.get("max_length"))

    def function_after_schema(self, schema: Any) -> Json:
        result = super().function_after_schema(schema)
        owner = getattr(schema["function"]["function"], "__self__", None)
        if isinstance(owner, EncodedStr | EncodedBytes):
            return result | strings.encoded(owner.encoder.get_json_format(), isinstance(owner, EncodedStr))
        if isinstance(owner, type) and issubclass(owner, ByteSize):
            return numbers.byte_size(owner.byte_sizes)
        return result

    def uuid_schema(self, schema: Any) -> Json:
        return strings.uuid(schema.get("version"))

    def url_schema(self, schema: Any) -> Json:
        return networks.url(schema, many_hosts=False)

    def multi_host_url_schema(self, schema: Any) -> Json:
        return networks.url(schema, many_hosts=True)

    def _temporal_schema(self, schema: Any) -> Json:
        result = temporal.forms(schema, schema.get("strict", self._config.strict))
        _narrow(result, temporal.bounds(schema))
        return result

    date_schema = time_schema = datetime_schema = timedelta_schema = _temporal_schema

    def decimal_schema(self, schema: Any) -> Json:
        return self._exact_number(numbers.decimal(schema))

    def fraction_schema(self, schema: Any) -> Json:
        return self._exact_number(numbers.fraction(schema))

    def _exact_number(self, forms: list[Json]) -> Json:
        number, *texts = forms
        return {"anyOf": [number | {READ_AS: self._exact}, *texts]}

    def float_schema(self, schema: Any) -> Json:
        return super().float_schema(schema) | ({READ_AS: "float"} if self._has_exact_numbers else {})

    def complex_schema(self, schema: Any) -> Json:
        return numbers.COMPLEX.copy()

    def union_schema(self, schema: Any) -> Json:
        outer = self._exact
        if any(leaf["type"] == "str" for leaf in self._leaves(schema)):
            self._exact = "object"  # digits in quotes would be taken for the string
        result = super().union_schema(schema)
        self._exact = outer
        return result

    def generator_schema(self, schema: Any) -> Json:
        return super().generator_schema(schema) | {READ_AS: "list"}

    def custom_error_schema(self, schema: Any) -> Json:
        if schema["custom_error_type"] == "is_hashable":
            return {"type": ["string", "number", "boolean", "null"]}
        return super().custom_error_schema(schema)

    ordered_dict_schema = counter_schema = frozendict_schema = BasicGenerator.dict_schema

    def _as_key(self, key: Json) -> Json:
        key = self.resolve_ref_schema(key)
        branches = key.get("anyOf", ())
        if any(branch.get(READ_AS) in ("digits", "object") for branch in branches):
            key = {"anyOf": [branch for branch in branches if branch.get("type") == "string"] or branches}
        return super()._as_key(key)


def _late_constraints(schema: Any) -> Json:
    check = schema["function"]["function"] if schema["type"] == "function-after" else None
    if not isinstance(check, partial) or not is_pydantics(check):
        return {}
    return {name: value for name, value in check.keywords.items() if name in _NUMERIC or name in _LENGTHS}


def _narrow(schema: Json, further: Json) -> None:
    if schema.keys().isdisjoint(further):
        schema |= further
    else:
        schema["allOf"] = [*schema.get("allOf", ()), further]


def _unsteered(constraints: Json) -> str:
    listed = ", ".join(f"{name}={value!r}" for name, value in constraints.items())
    return f"{listed} cannot steer a string, so it is checked only after the model has run"
