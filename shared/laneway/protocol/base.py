"""How a method or an event is declared."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Generic, Literal, TypeVar

from msgspec import Meta, Struct
from msgspec.json import Decoder

from laneway.config.schema import Scope
from laneway.errors import LanewayError

Name = Annotated[str, Meta(min_length=1, max_length=512)]
"""An id or a key."""
ErrorCode = Literal["INVALID_REQUEST", "UNAVAILABLE"]


class Shape(Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    """The base of all params, results and events. A field that has its default is left off the wire."""


class Empty(Shape):
    """No params."""


P = TypeVar("P", bound=Shape)
R = TypeVar("R", bound=Shape)


@dataclass(frozen=True)
class Method(Generic[P, R]):
    """A method's contract. `Plugins.register_method` gives it its handler."""

    name: str
    params: type[P]
    result: type[R]
    scope: Scope
    """The least scope that may call it."""
    summary: str

    @cached_property
    def params_decoder(self) -> Decoder[P]:
        return Decoder(self.params)

    @cached_property
    def result_decoder(self) -> Decoder[R]:
        return Decoder(self.result)


@dataclass(frozen=True)
class Event(Generic[R]):
    name: str
    payload: type[R]
    summary: str


class ErrorShape(Shape):
    code: ErrorCode
    message: str
    details: dict[str, Any] | None = None
    retryable: bool = False
    retry_after_ms: int | None = None


class ProtocolError(LanewayError):
    """A refused call. A handler raises it, the caller gets it as `error`, and the Python client raises it again."""

    def __init__(
        self,
        message: str,
        code: ErrorCode = "INVALID_REQUEST",
        *,
        status: int | None = None,
        details: dict[str, Any] | None = None,
        retry_after_ms: int | None = None,
    ) -> None:
        """`status` is for HTTP: 400 unless given, or 503 with `UNAVAILABLE`."""
        super().__init__(message)
        self.code, self.details, self.retry_after_ms = code, details, retry_after_ms
        self.status = status or (503 if code == "UNAVAILABLE" else 400)

    @property
    def retryable(self) -> bool:
        return self.code == "UNAVAILABLE" or self.retry_after_ms is not None

    def shape(self) -> ErrorShape:
        return ErrorShape(self.code, str(self), self.details, self.retryable, self.retry_after_ms)

    @classmethod
    def from_shape(cls, error: ErrorShape, status: int | None = None) -> "ProtocolError":
        return cls(error.message, error.code, status=status, details=error.details, retry_after_ms=error.retry_after_ms)
