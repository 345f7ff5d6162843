"""Checks the arguments of a public function against its annotations."""

import functools
import inspect
import os
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, ParamSpec, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, TypeAdapter, ValidationError

from faultfloor.errors import BadInputError, unknown

Item = TypeVar("Item")
Parameters = ParamSpec("Parameters")


def _refuse_single(given: object) -> object:
    if isinstance(given, str | bytes | Mapping) or hasattr(given, "columns"):
        raise ValueError
    return given


PathName = str | os.PathLike[str]
Many = Annotated[Iterable[Item], AfterValidator(list), BeforeValidator(_refuse_single)]
Values = Mapping[str, object]

# What to pass, by a word of the annotation. The first that fits is taken.
ADVICE = {
    r"Mapping": "a dict",
    r"DataFrame": "a table, such as load_sweep(folder) returns",
    r"Iterable\[.*Result": "a list of results, such as load_results(folder) returns",
    r"PathLike\[str\], typing.Annotated": "a name or a path, or a list of them",
    r"Iterable": "a list",
    r"\.Result": "a result, such as run() or load_result(folder) returns",
    r"\.Profile": "a profile, which is the second value that load_profile(folder) returns",
    r"\.Findings": "what investigate() or load_findings(folder, name) returns",
    r"\.Figure": "a matplotlib figure; save a Chart with chart.save(stem)",
    r"PathLike": "a name or a path",
    r"\bbool\b": "True or False",
    r"\bint\b": "a whole number",
    r"\bfloat\b": "a number",
    r"": "a string",
}


def paths_of(given: PathName | Many[PathName], what: str) -> list[str]:
    """For an argument that takes one name or path, or a list of them."""
    paths = [given] if isinstance(given, str | os.PathLike) else list(given)
    if not paths:
        raise BadInputError(f"give at least one {what}")
    return [os.fspath(path) for path in paths]


@functools.cache
def _validator(hint: Any) -> Callable[[object], Any]:
    config = ConfigDict(arbitrary_types_allowed=True)
    validate = TypeAdapter(tuple[hint], config=config).validate_python
    return lambda value: validate((value,))[0]


def _validated(where: str, hint: Any, value: object) -> Any:
    try:
        return _validator(hint)(value)
    except ValidationError:
        advice = next(text for word, text in ADVICE.items() if re.search(word, str(hint)))
        shown = repr(value) if len(repr(value)) < 60 else f"this {type(value).__name__}"
        raise BadInputError(f"{where} takes {advice}, and not {shown}") from None


def _spelt_out(function: Callable[..., object]) -> tuple[inspect.Signature, dict[str, Any]]:
    """The signature and the annotations, with the keys of `**name: Unpack[...]` as arguments."""
    signature = inspect.signature(function)
    hints = typing.get_type_hints(function, include_extras=True)
    parameters = list(signature.parameters.values())
    if parameters[-1].kind is inspect.Parameter.VAR_KEYWORD:
        (keys,) = map(typing.get_type_hints, typing.get_args(hints[parameters.pop().name]))
        parameters += (
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None) for key in keys
        )
        hints |= keys
    return signature.replace(parameters=parameters), hints


def checked_call(function: Callable[Parameters, Item]) -> Callable[Parameters, Item]:
    """A wrong, missing or unknown argument raises `BadInputError`, and says what to pass."""
    (signature, hints), name = _spelt_out(function), function.__qualname__.removesuffix(".__init__")
    known = [each for each in signature.parameters if each != "self"]

    @functools.wraps(function)
    def call(*placed: Parameters.args, **named: Parameters.kwargs) -> Item:
        if strangers := named.keys() - known:
            raise BadInputError(f"{name}: {unknown('argument', min(strangers), known)}")
        try:
            bound = signature.bind(*placed, **named)
        except TypeError as error:
            raise BadInputError(f"{name}: {error}. It takes {', '.join(known)}.") from None
        for key in (each for each in known if each in bound.arguments):
            check = functools.partial(_validated, f"{name}: {key}", hints[key])
            is_rest = signature.parameters[key].kind is inspect.Parameter.VAR_POSITIONAL
            given = bound.arguments[key]
            bound.arguments[key] = tuple(map(check, given)) if is_rest else check(given)
        return function(*bound.args, **bound.kwargs)

    vars(call)["__signature__"] = signature
    return call
