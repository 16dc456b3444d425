"""A source topic and its mapping, as MEMSTREAM_KAFKA_SOURCES declares them."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from memstream.events import Event, Name
from memstream.kafka import KafkaName
from memstream_workers.domain.identity import DEFAULT_TENANT
from memstream_workers.stores.log.kafka.expressions import functions_in


class Constant(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    const: Any


class Expression(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    expr: str
    """In JMESPath."""
    values: dict[str, Any] = {}
    """Translates the result. One that is not listed stays as it is."""


Rule = Annotated[str, Field(min_length=1)] | list[str | int] | Constant | Expression
"""A path with dots, a path as a list of steps, a fixed value, or an expression."""
_RULES = 'a rule is a path, a list of keys, {"const": …} or {"expr": "…", "values": {…}}'


class SourceTopic(BaseModel):
    """A topic that intake reads and never writes."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    topic: KafkaName
    tenant: Name = DEFAULT_TENANT
    start: Literal["earliest", "latest"] | Annotated[int, Field(ge=0)] = "earliest"
    mapping: dict[str, Rule] | None = None
    skip: str | None = None
    """A JMESPath condition. It spares tombstones, or `type != 'message'` would drop them all."""
    tombstones: Literal["invalid", "skip", "forget_id", "forget_session", "forget_scope"] = (
        "invalid"
    )

    @property
    def forgets(self) -> str | None:
        """The field by which a tombstone selects what it forgets."""
        return self.tombstones.partition("_")[2] or None

    @cached_property
    def reads_key(self) -> bool:
        return any("key" in calls for calls in self._calls().values())

    def _calls(self) -> dict[str, frozenset[str]]:
        """The functions that each expression calls, by its field."""
        rules = (self.mapping or {}).items()
        expressions = {name: rule.expr for name, rule in rules if isinstance(rule, Expression)}
        if self.skip is not None:
            expressions["skip"] = self.skip
        calls = {}
        for name, expression in expressions.items():
            try:
                calls[name] = functions_in(expression)
            except ValueError as error:
                raise ValueError(f"{self.topic}: {name}: {error}") from None
        return calls

    @field_validator("mapping", mode="wrap")
    @classmethod
    def _check_mapping(
        cls, given: object, parse: Callable[[object], dict[str, Rule] | None]
    ) -> dict[str, Rule] | None:
        try:
            mapping = parse(given)
        except ValidationError as error:
            # Pydantic would say, for each kind of rule, why it is not of that kind.
            field = "".join(f"'s rule for {name!r}" for name in error.errors()[0]["loc"][:1])
            raise ValueError(f"the mapping{field} is malformed: {_RULES}") from None
        if mapping is None:
            return None
        for name in mapping:
            if name not in Event.model_fields and not name.startswith("metadata."):
                raise ValueError(f"the mapping names {name!r}, which is no field of an event")
        for name in ("scope", "text"):
            if name not in mapping:
                raise ValueError(f"the mapping needs a rule for {name!r}")
        return mapping

    @model_validator(mode="after")
    def _check_expressions(self) -> Self:
        calls = self._calls()
        if self.forgets is None:
            return self
        lead = f"{self.topic}: a tombstone has no value, so {self.tombstones} needs a rule"
        # Were it a constant, any one tombstone would forget the memories of every key.
        if "key" not in calls.get(self.forgets, ()):
            raise ValueError(f"{lead} for {self.forgets!r} that calls key()")
        is_fixed = isinstance((self.mapping or {}).get("scope"), Constant)
        if not is_fixed and {"key", "header"}.isdisjoint(calls.get("scope", ())):
            raise ValueError(f"{lead} for 'scope' that is constant, or calls key() or header()")
        return self
