"""What a user may change without fitting anything again."""

from dataclasses import dataclass

from cgs_perception.errors import InputError

METHODS = ("fused", "nan-spot", "nan-spot-mlp", "nan-spot-without-nan", "closed-set")
"""`fused` is ours; the `nan-spot` ones are the published method; `closed-set` is the plain detector."""


@dataclass(frozen=True)
class Settings:
    """A threshold left as None is the bundle's own for that method."""

    method: str = METHODS[0]
    known_threshold: float | None = None
    unknown_threshold: float | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"no method {self.method!r}: choose from {', '.join(METHODS)}")
        for name in ("known_threshold", "unknown_threshold"):
            value = getattr(self, name)
            if value is not None and not 0 <= value <= 1:
                raise InputError(f"{name} is {value}, but must be between 0 and 1")
