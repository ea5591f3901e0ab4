"""`FunctionTool`: the immutable value that joins the three stages."""

from __future__ import annotations

import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from types import MappingProxyType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    Literal,
    Never,
    Self,
    Unpack,
    cast,
    overload,
)

from msgspec import structs

from fntools._concurrency.waiting import (
    AWAITING,
    BLOCKING,
    Waiter,
    await_with_timeout,
    run_blocking,
)
from fntools._records import Arguments, Confirm, Context, Hook, ToolCall, ToolResult, ToolSpec
from fntools._run.failures import OnError
from fntools._run.steps import Steps, apply_steps, apply_sync_steps, is_pending
from fntools._stringify.text import stringify
from fntools._support.json_data import copy
from fntools._support.names import wire_name
from fntools._tool import constructors, derivation
from fntools._tool.compiling import compile_pipeline
from fntools._tool.definition import ToolDefinition
from fntools._tool.options import OptionKeywords, changed_options
from fntools._tool.per_call import WithResources
from fntools._tool.pipeline import Pipeline
from fntools._tool.plain_calls import call_plainly, python_attributes, run_stage
from fntools._values.nested import PLAIN_TYPES

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from typing_extensions import ParamSpec, TypeForm, TypeVar

    from fntools._display import ToolView
    from fntools._tool.methods import Method
    from fntools._tool.type_hints import Async, Changes, Items, J, JsonSchema, Q, S, Spec, Taking, W

    P = ParamSpec("P", default=...)
    R = TypeVar("R", default=Any, covariant=True)
    I = TypeVar("I", default=Any, covariant=True)  # noqa: E741
    V = TypeVar("V", default=Any, covariant=True)
else:  # Before Python 3.13, these have no defaults.
    from typing import ParamSpec, TypeVar

    P = ParamSpec("P")
    R, I, V = (TypeVar(name, covariant=True) for name in "RIV")  # noqa: E741

T = TypeVar("T")


class _Option(Generic[T]):
    """A read-only attribute that shows the option of its name. A dict is a fresh copy."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        self.__doc__ = f"The option `{name}`. See `tool`."

    def __get__(self, tool: FunctionTool[..., Any] | None, owner: type) -> T:
        value: Any = self if tool is None else getattr(tool._pipeline.options, self._name)
        return cast("T", copy(value) if type(value) is dict else value)


class FunctionTool(Generic[P, R, I, V]):
    """A function that a model can call: a name, a description, a schema and three stages.

    >>> double = FunctionTool.new("double", "Doubles a number", int, lambda n: 2 * n)
    >>> double.call('{"input": 21}').text
    '42'

    It is immutable, and each option of `tool` is a read-only attribute. As an annotation it takes
    up to four parameters: the function's parameters, its return type, the input and the value.
    """

    # The instance's dict holds only what `functools.wraps` and `inspect` look for.
    __slots__ = ("__dict__", "__weakref__", "_method", "_pipeline")
    _pipeline: Pipeline
    _method: Method
    """Set when the tool is first taken from an instance."""

    def __init__(self) -> None:
        raise TypeError("Make a tool with @tool, FunctionTool.new, .text or .from_spec.")

    @classmethod
    def _of(
        cls, pipeline: Pipeline, attributes: dict[str, Any] | None = None
    ) -> FunctionTool[Any, Any, Any, Any]:
        tool = object.__new__(cls)
        object.__setattr__(tool, "_pipeline", pipeline)
        tool.__dict__.update(attributes or python_attributes(pipeline.definition, pipeline.plan))
        return tool

    # Each kind of schema has the four overloads that `_tool/type_hints.py` explains.
    # fmt: off
    @overload
    @classmethod
    def new(cls, name: str, description: str, schema: JsonSchema, fn: Callable[..., Never],
        *, input_type: None = None, **options: Unpack[OptionKeywords],
    ) -> FunctionTool[..., Any, Any, Any]: ...
    @overload
    @classmethod
    def new(cls, name: str, description: str, schema: JsonSchema, fn: Callable[..., Async[T]],
        *, input_type: None = None, **options: Unpack[OptionKeywords],
    ) -> FunctionTool[..., Async[T], Any, T]: ...
    @overload
    @classmethod
    def new(cls, name: str, description: str, schema: JsonSchema, fn: Callable[..., Items[T]],
        *, input_type: None = None, **options: Unpack[OptionKeywords],
    ) -> FunctionTool[..., Any, Any, list[T]]: ...
    @overload
    @classmethod
    def new(cls, name: str, description: str, schema: JsonSchema, fn: Callable[..., T],
        *, input_type: None = None, **options: Unpack[OptionKeywords],
    ) -> FunctionTool[..., T, Any, T]: ...
    @overload
    @classmethod
    def new(cls, name: str, description: str, schema: JsonSchema, fn: Taking[S, Q, Never],
        *, input_type: TypeForm[S], **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[S, Q], Any, S, Any]: ...
    @overload
    @classmethod
    def new(cls, name: str, description: str, schema: JsonSchema, fn: Taking[S, Q, Async[T]],
        *, input_type: TypeForm[S], **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[S, Q], Async[T], S, T]: ...
    @overload
    @classmethod
    def new(cls, name: str, description: str, schema: JsonSchema, fn: Taking[S, Q, Items[T]],
        *, input_type: TypeForm[S], **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[S, Q], Any, S, list[T]]: ...
    @overload
    @classmethod
    def new(cls, name: str, description: str, schema: JsonSchema, fn: Taking[S, Q, T],
        *, input_type: TypeForm[S], **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[S, Q], T, S, T]: ...
    @overload
    @classmethod
    def new(cls, name: str, description: str, schema: TypeForm[S], fn: Taking[S, Q, Never],
        *, input_type: None = None, **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[S, Q], Any, S, Any]: ...
    @overload
    @classmethod
    def new(cls, name: str, description: str, schema: TypeForm[S], fn: Taking[S, Q, Async[T]],
        *, input_type: None = None, **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[S, Q], Async[T], S, T]: ...
    @overload
    @classmethod
    def new(cls, name: str, description: str, schema: TypeForm[S], fn: Taking[S, Q, Items[T]],
        *, input_type: None = None, **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[S, Q], Any, S, list[T]]: ...
    @overload
    @classmethod
    def new(cls, name: str, description: str, schema: TypeForm[S], fn: Taking[S, Q, T],
        *, input_type: None = None, **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[S, Q], T, S, T]: ...
    @overload
    @classmethod
    def new(cls, name: str, description: str, schema: TypeForm[S], fn: Callable[[], T],
        *, input_type: None = None, **options: Unpack[OptionKeywords],
    ) -> FunctionTool[[], T, S, Any]: ...
    # fmt: on
    @classmethod
    def new(
        cls,
        name: str,
        description: str,
        schema: Any,
        fn: Any,
        *,
        input_type: Any = None,
        **options: Any,
    ) -> Any:
        """Make a tool whose function takes the whole input as one value.

        Args:
            name: What the model calls it.
            description: What the model is told.
            schema: The input's type, or a JSON Schema.
            fn: The function, sync or async.
            input_type: With a JSON Schema, the type to decode the input into. The default is the
                annotation of the function's parameter, or else plain data.
            **options: The options of `tool`.

        Raises:
            DefinitionError: If the schema or an option is invalid, or `fn` takes several values.
        """
        return cls._of(constructors.from_schema(name, description, schema, fn, input_type, options))

    # fmt: off
    @overload
    @classmethod
    def text(cls, name: str, description: str, fn: Taking[str, Q, Never],
        **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[str, Q], Any, str, Any]: ...
    @overload
    @classmethod
    def text(cls, name: str, description: str, fn: Taking[str, Q, Async[T]],
        **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[str, Q], Async[T], str, T]: ...
    @overload
    @classmethod
    def text(cls, name: str, description: str, fn: Taking[str, Q, Items[T]],
        **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[str, Q], Any, str, list[T]]: ...
    @overload
    @classmethod
    def text(cls, name: str, description: str, fn: Taking[str, Q, T],
        **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[str, Q], T, str, T]: ...
    # fmt: on
    @classmethod
    def text(cls, name: str, description: str, fn: Any, **options: Any) -> Any:
        """Make a tool whose function takes one string, sent as `{"input": "x"}`, `"x"` or bare.

        Args:
            name: What the model calls it.
            description: What the model is told.
            fn: The function, sync or async.
            **options: The options of `tool`.

        Raises:
            DefinitionError: If an option is invalid, or `fn` takes several values.
        """
        return cls._of(constructors.from_text(name, description, fn, options))

    # fmt: off
    @overload
    @classmethod
    def from_spec(cls, spec: Spec, fn: Callable[..., Never], **options: Any,
    ) -> FunctionTool[..., Any, Any, Any]: ...
    @overload
    @classmethod
    def from_spec(cls, spec: Spec, fn: Callable[..., Async[T]], **options: Any,
    ) -> FunctionTool[..., Async[T], Any, T]: ...
    @overload
    @classmethod
    def from_spec(cls, spec: Spec, fn: Callable[..., Items[T]], **options: Any,
    ) -> FunctionTool[..., Any, Any, list[T]]: ...
    @overload
    @classmethod
    def from_spec(cls, spec: Spec, fn: Callable[..., T], **options: Any,
    ) -> FunctionTool[..., T, Any, T]: ...
    # fmt: on
    @classmethod
    def from_spec(cls, spec: ToolSpec | Mapping[str, Any], fn: Any, **options: Any) -> Any:
        """Do as `new`, with the name, the description and the schema taken from a definition.

        Args:
            spec: A `ToolSpec`, or a definition as OpenAI, Anthropic or MCP writes it.
            fn: The function, which takes the whole input as one value.
            **options: `name`, `description`, `input_type`, and the options of `tool`.

        Raises:
            DefinitionError: If the definition or an option is invalid.
        """
        return cls._of(constructors.from_spec(spec, fn, options))

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Call the function with bound values filled in, and then its `then` steps.

        A replaced `run` takes the function's place. No other stage, policy or hook applies.
        """
        signature = vars(self).get("__signature__")
        return cast("R", call_plainly(self._pipeline, signature, args, kwargs))

    def call(
        self,
        arguments: Arguments = None,
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> ToolResult[V]:
        """Run on a model's arguments. Its mistakes and the function's failures are results.

        Args:
            arguments: JSON text, bytes or a mapping.
            context: Values for hidden parameters.
            confirm: A function of a `ConfirmationRequest`, sync or async. Only True approves.
            call_id: Passed on to the request and the result.

        Raises:
            DefinitionError: If a hidden value is missing.
            Exception: With `on_error="raise"`, what the function raised.
        """
        pipeline = self._pipeline
        quick, spread, hidden = pipeline.quick, pipeline.plan.spread, pipeline.bound_hidden
        if quick is None:
            return run_blocking(self._perform(BLOCKING, arguments, context, confirm, call_id))
        if hidden is None:
            hidden = pipeline.hidden_values(context)
            if type(hidden) is WithResources:
                return run_blocking(self._perform(BLOCKING, arguments, context, confirm, call_id))
        repairs = None
        try:
            input, repairs = pipeline.parser.read(arguments)
            value = quick(*spread(input) + hidden)
            if pipeline.steps or type(value) not in PLAIN_TYPES:
                value = _finish_blocking(value, pipeline.steps)
            return pipeline.stringifier.plain_result(value, call_id, repairs) or run_blocking(
                pipeline.stringifier.full_result(BLOCKING, value, call_id, repairs)
            )
        except BaseException as error:
            return pipeline.error_result(error, call_id, repairs or (), running=repairs is not None)

    async def acall(
        self,
        arguments: Arguments = None,
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> ToolResult[V]:
        """Do as `call`, on asyncio or trio. A sync function runs on a worker thread."""
        pipeline = self._pipeline
        quick, spread, hidden = pipeline.quick_async, pipeline.plan.spread, pipeline.bound_hidden
        if quick is None:
            return await self._perform(AWAITING, arguments, context, confirm, call_id)
        if hidden is None:
            hidden = pipeline.hidden_values(context)
            if type(hidden) is WithResources:
                return await self._perform(AWAITING, arguments, context, confirm, call_id)
        repairs = None
        try:
            input, repairs = pipeline.parser.read(arguments)
            value = await quick(*spread(input) + hidden)
            if pipeline.steps or type(value) not in PLAIN_TYPES:
                value = await apply_steps(value, pipeline.steps)
            result = pipeline.stringifier.plain_result(value, call_id, repairs)
            return result or await pipeline.stringifier.full_result(
                AWAITING, value, call_id, repairs
            )
        except BaseException as error:
            return pipeline.error_result(error, call_id, repairs or (), running=repairs is not None)

    def _perform(
        self,
        waiter: Waiter,
        arguments: Arguments,
        context: Context | None,
        confirm: Confirm | None,
        call_id: str | None,
    ) -> Coroutine[Any, Any, ToolResult]:
        """Make a call that cannot take the quick path."""
        lone_invocation, perform = _general_path()
        pipeline = self._pipeline
        call = ToolCall(pipeline.definition.name, arguments, call_id)
        return perform(pipeline, lone_invocation(pipeline, waiter, call, context, confirm))

    def execute(
        self,
        arguments: Arguments = None,
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> V:
        """Do as `call`, but return the value, and raise the result's `ToolError` if it has one."""
        return self.call(arguments, context=context, confirm=confirm, call_id=call_id).unwrap()

    async def aexecute(
        self,
        arguments: Arguments = None,
        *,
        context: Context | None = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> V:
        """Do as `execute`, on asyncio or trio."""
        result = await self.acall(arguments, context=context, confirm=confirm, call_id=call_id)
        return result.unwrap()

    def parse(self, raw: Arguments) -> I:
        """Take the first stage alone: turn the arguments `raw` into the typed input.

        Raises:
            InvalidArguments: If they do not fit.
        """
        return cast("I", self._pipeline.parser.read(raw)[0])

    @property
    def run(self) -> Callable[..., Any]:
        """The second stage, `run(input, /, **hidden)`. It is async if the function is."""
        return self._arun if self._pipeline.gives_awaitable() else self._run

    def _run(self, input: Any, /, **hidden: Any) -> Any:
        return run_stage(self._pipeline, input, hidden)

    async def _arun(self, input: Any, /, **hidden: Any) -> Any:
        return await apply_steps(self._run(input, **hidden), ())

    def stringify(self, value: Any) -> str:
        """Take the third stage alone: write `value` as text. Images and `max_output` come after."""
        custom = self._pipeline.definition.stringify
        return stringify(value if custom is None else custom(value))

    @overload
    def replace(self, /, **changes: Unpack[Changes]) -> FunctionTool[P, R, I, V]: ...
    @overload
    def replace(
        self, /, *, parse: Callable[[str], T], **changes: Unpack[Changes]
    ) -> FunctionTool[P, R, T, V]: ...
    @overload
    def replace(
        self,
        /,
        *,
        run: Callable[..., object],
        parse: Callable[[str], object] = ...,
        **changes: Unpack[Changes],
    ) -> FunctionTool[P, Any, Any, Any]: ...
    def replace(self, /, **changes: Any) -> Any:
        """Make a tool with another `name`, `description`, option, `parse`, `run` or `stringify`.

        `descriptions` maps top-level arguments to other descriptions.

        Raises:
            DefinitionError: If a keyword is none of those, or its value is invalid.
        """
        return self._of(derivation.with_changes(self._pipeline, changes))

    # Calling the new tool gives a coroutine if the function is async, or a step is.
    # fmt: off
    @overload
    def then(self, f: Callable[[V], Never]) -> FunctionTool[P, Any, I, Any]: ...
    @overload
    def then(self, f: Callable[[V], Awaitable[T]]) -> FunctionTool[P, Async[T], I, T]: ...
    @overload
    def then(self, f: Callable[[V], Items[T]]) -> FunctionTool[P, Any, I, list[T]]: ...
    @overload
    def then(self: FunctionTool[Q, Never, J, W], f: Callable[[W], T],
    ) -> FunctionTool[Q, Any, J, T]: ...
    @overload
    def then(self: FunctionTool[Q, Awaitable[object] | AsyncIterator[object], J, W],
        f: Callable[[W], T],
    ) -> FunctionTool[Q, Async[T], J, T]: ...
    @overload
    def then(self, f: Callable[[V], T]) -> FunctionTool[P, T, I, T]: ...
    # fmt: on
    def then(self, f: Callable[[Any], object]) -> Any:
        """Make a tool whose run stage passes its value through `f`, sync or async.

        If `f` is a tool that requires confirmation, the whole requires it.

        Raises:
            DefinitionError: If `f` is not a function, or is a tool whose hooks, `parse` or
                `stringify` would be lost.
        """
        return self._of(derivation.with_step(self._pipeline, f))

    def around(self, hook: Hook) -> FunctionTool[P, R, I, V]:
        """Make a tool with `hook` around each call, and around the hooks that it has so far.

        >>> def shout(call, context):
        ...     result = yield call
        ...     return result.replace(text=result.text.upper())
        >>> FunctionTool.text("echo", "", lambda text: text).around(shout).call("hi").text
        'HI'

        Args:
            hook: A generator function of a `ToolCall` and a read-only context. It yields the call
                to get its result, as often as it likes, and an awaitable to wait for that. It
                returns another result, or None to keep the last. To refuse, it raises `ToolError`.

        Raises:
            DefinitionError: If `hook` is not such a generator function.
        """
        return self._of(derivation.with_hook(self._pipeline, hook))

    def bind(self, /, **values: Any) -> FunctionTool[..., R, I, V]:
        """Make a tool with these `values` fixed, which the model can neither set nor read.

        Raises:
            DefinitionError: If a keyword is neither a hidden parameter nor a top-level argument.
        """
        return self._of(derivation.with_bound(self._pipeline, values))

    def cache_clear(self) -> None:
        """Forget the cached results. Tools derived from this one have caches of their own."""
        if self._pipeline.cache is not None:
            self._pipeline.cache.clear()

    @property
    def name(self) -> str:
        """What the model calls the tool."""
        return self._pipeline.definition.name

    @property
    def wire_name(self) -> str:
        """The name in a form that every provider takes."""
        return wire_name(self.name)

    @property
    def description(self) -> str:
        """What the model is told about the tool."""
        return self._pipeline.definition.description

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of the arguments, as a fresh dict."""
        return cast("dict[str, Any]", copy(self._pipeline.plan.contract.advertised))

    category = _Option[str]()
    requires_confirmation = _Option[bool | Callable[[Any], object]]()
    cacheable = _Option[bool]()
    cache_ttl = _Option[float | None]()
    timeout = _Option[float | None]()
    executor: _Option[Executor | Literal["inline"] | None] = _Option()
    sequential = _Option[bool | None]()
    repair = _Option[bool]()
    max_output = _Option[int | None]()
    on_error = _Option[OnError]()
    strict = _Option[bool | None]()
    final = _Option[bool]()
    output_schema = _Option[dict[str, Any] | None]()
    provider_options = _Option[dict[str, dict[str, Any]]]()

    @property
    def annotations(self) -> Mapping[str, Any]:
        """MCP's hints about the tool, read-only."""
        return MappingProxyType(self._pipeline.options.annotations)

    def spec(self) -> ToolSpec:
        """Give the name, the description and the schema as a `ToolSpec`."""
        return ToolSpec(self.name, self.description, self.parameters, self.strict)

    @property
    def tool_definition(self) -> dict[str, Any]:
        """The definition as OpenAI's Chat Completions writes it, with the schema unchanged."""
        function = {
            "name": self.wire_name,
            "description": self.description,
            "parameters": self.parameters,
        }
        return {"type": "function", "function": function}

    @property
    def tool_metadata(self) -> dict[str, Any]:
        """The category, and whether and how the tool is confirmed and cached, as plain data."""
        return {
            "category": self.category,
            "requires_confirmation": self.requires_confirmation is not False,
            "cacheable": self.cacheable,
            "cache_ttl": self.cache_ttl,
        }

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: FunctionTool[Concatenate[S, Q], T, J, W], instance: S, owner: type | None = None
    ) -> FunctionTool[Q, T, J, W]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Self: ...
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        method = getattr(self, "_method", None)
        if method is None:
            from fntools._tool.methods import Method

            method = Method.of(self._pipeline, type(instance))
            if method is None:
                return self
            object.__setattr__(self, "_method", method)
        return self._of(method.bound_to(instance), method.attributes)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, FunctionTool) and self._pipeline.identity == other._pipeline.identity
        )

    def __hash__(self) -> int:
        return hash(self._pipeline.identity)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        from fntools._run.pickling import portable

        definition = self._pipeline.definition
        if self.executor not in (None, "inline"):  # An executor belongs to its process.
            options = structs.replace(definition.options, executor=None)
            definition = structs.replace(definition, options=options)
        return object.__new__, (type(self),), portable(definition)

    def __setstate__(self, definition: ToolDefinition) -> None:
        object.__setattr__(self, "_pipeline", compile_pipeline(definition))
        vars(self).update(python_attributes(definition, self._pipeline.plan))

    def _view(self) -> ToolView:
        from fntools._display import ToolView
        from fntools._tool.hooks import hook_labels

        definition = self._pipeline.definition
        hooks = (*(each.function for each in definition.settings.hooks), *definition.hooks)
        labels = [*changed_options(definition.options), *hook_labels(hooks)]
        return ToolView(
            self.name, self.description, self._pipeline.plan.contract.advertised, labels
        )

    def __repr__(self) -> str:
        from fntools._display import tool_repr

        return tool_repr(self._view())

    def _repr_html_(self) -> str:
        from fntools._display import tool_html

        return tool_html(self._view())

    if not TYPE_CHECKING:  # With `__setattr__`, type checkers would allow any assignment.

        def __class_getitem__(cls, parameters):
            """Let an annotation leave out the last type parameters."""
            given = parameters if isinstance(parameters, tuple) else (parameters,)
            return super().__class_getitem__(given + (Any,) * (4 - len(given)))

        def __setattr__(self, name, value):
            raise AttributeError(f"A tool is immutable. Make another with .replace({name}=...).")

        def __delattr__(self, name):
            raise AttributeError("A tool is immutable.")


@functools.cache
def _general_path() -> tuple[Callable[..., Any], Callable[..., Coroutine[Any, Any, ToolResult]]]:
    """Import it on first use. A program whose calls are all quick never loads it."""
    from fntools._tool.general_path import lone_invocation, perform

    return lone_invocation, perform


def _finish_blocking(value: Any, steps: Steps) -> Any:
    """Take the steps on this thread, and from the first awaitable on, on the background loop."""
    value, steps = apply_sync_steps(value, steps)
    if not is_pending(value):
        return value
    return run_blocking(await_with_timeout(BLOCKING, lambda: apply_steps(value, steps)))
