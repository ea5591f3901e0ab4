"""`FunctionTool`: the immutable value that joins the three stages."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    Literal,
    Self,
    Unpack,
    cast,
    overload,
)

from msgspec import structs

from fntools._concurrency.waiting import (
    AWAITING,
    BLOCKING,
    await_with_timeout,
    run_blocking,
)
from fntools._define.binding.calling import bound_parameters, name_arguments, prepare_call
from fntools._define.signature.reader import is_async
from fntools._run.steps import Steps, apply_steps, apply_sync_steps, is_pending
from fntools._stringify.text import stringify
from fntools._support.json_data import copy
from fntools._support.names import wire_name
from fntools._support.nested import PLAIN_TYPES
from fntools._tool import constructors, derivation
from fntools._tool.definition import ToolDefinition, python_attributes, with_bound_entries
from fntools._tool.hooks import hook_labels
from fntools._tool.invocation import Invocation, attach
from fntools._tool.methods import Method
from fntools._tool.options import OptionKeywords, changed_options
from fntools._tool.pipeline import Pipeline, compile_pipeline
from fntools._types import Arguments, Confirm, Context, Hook, ToolCall, ToolResult, ToolSpec

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from typing_extensions import ParamSpec, TypeForm, TypeVar

    from fntools._display import ToolView

    P = ParamSpec("P", default=...)
    R = TypeVar("R", default=Any, covariant=True)
else:
    from typing import ParamSpec, TypeVar

    P = ParamSpec("P")
    R = TypeVar("R", covariant=True)

Q = ParamSpec("Q")
S = TypeVar("S")
T = TypeVar("T")


class _Option(Generic[T]):
    """A read-only attribute that shows the option of its name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, tool: FunctionTool[..., Any] | None, owner: type) -> T:
        return self if tool is None else getattr(tool._pipeline.options, self._name)  # type: ignore[return-value]


class FunctionTool(Generic[P, R]):
    """A function that a model can call: a name, a description, a schema and three stages.

    >>> double = FunctionTool.new("double", "Doubles a number", int, lambda n: 2 * n)
    >>> double.call('{"input": 21}').text
    '42'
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
    ) -> FunctionTool[Any, Any]:
        tool = object.__new__(cls)
        object.__setattr__(tool, "_pipeline", pipeline)
        tool.__dict__.update(attributes or python_attributes(pipeline.definition, pipeline.plan))
        return tool

    # fmt: off
    @overload
    @classmethod
    def new(
        cls, name: str, description: str, schema: Mapping[str, Any], fn: Callable[..., T],
        *, input_type: None = None, **options: Unpack[OptionKeywords],
    ) -> FunctionTool[..., T]: ...
    @overload
    @classmethod
    def new(
        cls, name: str, description: str, schema: Mapping[str, Any],
        fn: Callable[Concatenate[S, Q], T],
        *, input_type: TypeForm[S], **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[S, Q], T]: ...
    @overload
    @classmethod
    def new(
        cls, name: str, description: str, schema: TypeForm[S],
        fn: Callable[Concatenate[S, Q], T],
        *, input_type: None = None, **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[S, Q], T]: ...
    @overload
    @classmethod
    def new(
        cls, name: str, description: str, schema: TypeForm[Any], fn: Callable[[], T],
        *, input_type: None = None, **options: Unpack[OptionKeywords],
    ) -> FunctionTool[[], T]: ...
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
        """A tool whose function takes the whole input as one value.

        `schema` is a type, or a JSON Schema. With a JSON Schema the input is decoded into
        `input_type`, else into the annotation of the function's parameter, else left as plain data.
        """
        return cls._of(constructors.from_schema(name, description, schema, fn, input_type, options))

    @classmethod
    def text(
        cls,
        name: str,
        description: str,
        fn: Callable[Concatenate[str, Q], T],
        **options: Unpack[OptionKeywords],
    ) -> FunctionTool[Concatenate[str, Q], T]:
        """A tool whose function takes one string, sent as `{"input": "x"}`, `"x"` or bare."""
        return cls._of(constructors.from_text(name, description, fn, options))

    @classmethod
    def from_spec(
        cls, spec: ToolSpec | Mapping[str, Any], fn: Callable[..., T], **options: Any
    ) -> FunctionTool[..., T]:
        """As `new`, from a `ToolSpec` or a definition as OpenAI, Anthropic or MCP writes it."""
        return cls._of(constructors.from_spec(spec, fn, options))

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """The function as written, with bound values filled in. No stage or policy applies."""
        definition, plan = self._pipeline.definition, self._pipeline.plan
        if definition.bindings.bound_arguments and not plan.by_name and args:
            args = (with_bound_entries(plan, args[0]), *args[1:])  # type: ignore[assignment]
        if "__signature__" not in vars(self):
            return cast("R", definition.signature.function(*args, **kwargs))
        values, star_args = name_arguments(vars(self)["__signature__"], args, kwargs)
        bound = bound_parameters(definition, plan)
        return cast("R", prepare_call(definition, bound | values, star_args)())

    def call(
        self,
        arguments: Arguments = None,
        *,
        context: Context = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        """Run on a model's arguments. Its mistakes and the function's failures are results."""
        pipeline = self._pipeline
        direct, hidden = pipeline.direct, pipeline.bound_hidden
        if hidden is None:
            hidden = pipeline.hidden_values(context)
        if direct is None:
            call = ToolCall(self.name, arguments, call_id)
            invocation = Invocation(call, BLOCKING, context, attach(confirm), hidden)
            return run_blocking(pipeline.perform(invocation))
        repairs = None
        try:
            input, repairs = pipeline.parser.read(arguments)
            value = direct(*pipeline.plan.spread(input) + hidden)
            if pipeline.steps or type(value) not in PLAIN_TYPES:
                value = _finish_blocking(value, pipeline.steps)
            return pipeline.stringifier.to_result(value, call_id, repairs)
        except BaseException as error:
            return pipeline.error_result(error, call_id, repairs or (), running=repairs is not None)

    async def acall(
        self,
        arguments: Arguments = None,
        *,
        context: Context = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        """As `call`, on asyncio or trio. A sync function runs on a worker thread."""
        pipeline = self._pipeline
        direct, hidden = pipeline.direct_async, pipeline.bound_hidden
        if hidden is None:
            hidden = pipeline.hidden_values(context)
        if direct is None:
            call = ToolCall(self.name, arguments, call_id)
            return await pipeline.perform(
                Invocation(call, AWAITING, context, attach(confirm), hidden)
            )
        repairs = None
        try:
            input, repairs = pipeline.parser.read(arguments)
            value = await direct(*pipeline.plan.spread(input) + hidden)
            if pipeline.steps or type(value) not in PLAIN_TYPES:
                value = await apply_steps(value, pipeline.steps)
            return pipeline.stringifier.to_result(value, call_id, repairs)
        except BaseException as error:
            return pipeline.error_result(error, call_id, repairs or (), running=repairs is not None)

    def execute(
        self,
        arguments: Arguments = None,
        *,
        context: Context = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> Any:
        """`call(...).unwrap()`: the value, or the `ToolError` raised."""
        return self.call(arguments, context=context, confirm=confirm, call_id=call_id).unwrap()

    async def aexecute(
        self,
        arguments: Arguments = None,
        *,
        context: Context = None,
        confirm: Confirm | None = None,
        call_id: str | None = None,
    ) -> Any:
        """As `execute`, on asyncio or trio."""
        result = await self.acall(arguments, context=context, confirm=confirm, call_id=call_id)
        return result.unwrap()

    def parse(self, raw: Arguments) -> Any:
        """The first stage: the typed input, or `InvalidArguments` raised."""
        return self._pipeline.parser.read(raw)[0]

    @property
    def run(self) -> Callable[..., Any]:
        """The second stage, `run(input, /, **hidden)`. It is async if the function is."""
        pipeline = self._pipeline
        awaits = pipeline.is_async or any(map(is_async, pipeline.steps))
        return self._arun if awaits else self._run

    def _run(self, input: Any, /, **hidden: Any) -> Any:
        pipeline = self._pipeline
        input = with_bound_entries(pipeline.plan, input)
        call = pipeline.prepare(input, pipeline.hidden_values(hidden))
        value, steps = apply_sync_steps(call(), pipeline.steps)
        return apply_steps(value, steps) if is_pending(value) else value

    async def _arun(self, input: Any, /, **hidden: Any) -> Any:
        return await apply_steps(self._run(input, **hidden), ())

    def stringify(self, value: Any) -> str:
        """The third stage. Images and `max_output` are handled outside it."""
        custom = self._pipeline.definition.stringify
        return stringify(value if custom is None else custom(value))

    def replace(self, /, **changes: Any) -> FunctionTool[P, R]:
        """A new tool with another `name`, `description`, option, `parse`, `run` or `stringify`."""
        return self._of(derivation.with_changes(self._pipeline, changes))

    def then(self, f: Callable[[Any], object]) -> FunctionTool[P, R]:
        """A new tool whose `run` passes its value through `f`, sync or async."""
        return self._of(derivation.with_step(self._pipeline, f))

    def around(self, hook: Hook) -> FunctionTool[P, R]:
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

    def bind(self, /, **values: Any) -> FunctionTool[..., R]:
        """A new tool with these hidden parameters or arguments fixed, and gone from the schema."""
        return self._of(derivation.with_bound(self._pipeline, values))

    def cache_clear(self) -> None:
        """Forget the cached results. Tools derived from this one have caches of their own."""
        if self._pipeline.cache is not None:
            self._pipeline.cache.clear()

    @property
    def name(self) -> str:
        return self._pipeline.definition.name

    @property
    def wire_name(self) -> str:
        """The name in a form that every provider takes."""
        return wire_name(self.name)

    @property
    def description(self) -> str:
        return self._pipeline.definition.description

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of the arguments, as a fresh dict."""
        schema: dict[str, Any] = copy(self._pipeline.plan.contract.advertised)
        return schema

    category = _Option[str]()
    requires_confirmation = _Option[bool | Callable[[Any], object]]()
    cacheable = _Option[bool]()
    cache_ttl = _Option[float | None]()
    timeout = _Option[float | None]()
    executor: _Option[Executor | Literal["inline"] | None] = _Option()
    sequential = _Option[bool]()
    repair = _Option[bool]()
    max_output = _Option[int | None]()
    on_error = _Option[Literal["report", "mask", "raise"]]()
    strict = _Option[bool | None]()
    final = _Option[bool]()

    @property
    def annotations(self) -> Mapping[str, Any]:
        """MCP's hints about the tool, read-only."""
        return MappingProxyType(self._pipeline.options.annotations)

    @property
    def output_schema(self) -> dict[str, Any] | None:
        """The JSON Schema of the value as a fresh dict, or None if the tool declares none."""
        schema: dict[str, Any] | None = copy(self._pipeline.options.output_schema)
        return schema

    def spec(self) -> ToolSpec:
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
        self: FunctionTool[Concatenate[S, Q], T], instance: S, owner: type | None = None
    ) -> FunctionTool[Q, T]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Self: ...
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        method = getattr(self, "_method", None)
        if method is None:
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
        from fntools._support.pickling import portable

        definition = self._pipeline.definition
        if self.executor not in (None, "inline"):  # An executor belongs to its process.
            options = structs.replace(definition.options, executor=None)
            definition = structs.replace(definition, options=options)
        return _blank, (type(self),), portable(definition)

    def __setstate__(self, definition: ToolDefinition) -> None:
        pipeline = compile_pipeline(definition)
        object.__setattr__(self, "_pipeline", pipeline)
        vars(self).update(python_attributes(definition, pipeline.plan))

    def _view(self, more_labels: Iterable[str] = ()) -> ToolView:
        from fntools._display import ToolView

        options, hooks = self._pipeline.options, self._pipeline.definition.hooks
        labels = [*changed_options(options), *more_labels, *hook_labels(hooks)]
        return ToolView(
            self.name, self.description, self._pipeline.plan.contract.advertised, labels
        )

    def __repr__(self) -> str:
        from fntools._display import tool_repr

        return tool_repr(self._view())

    def _repr_html_(self) -> str:
        from fntools._display import tool_html

        return tool_html(self._view())

    if not TYPE_CHECKING:  # Type checkers would take these as leave to set any attribute.

        def __setattr__(self, name, value):
            raise AttributeError(f"A tool is immutable. Make another with .replace({name}=...).")

        def __delattr__(self, name):
            raise AttributeError("A tool is immutable.")


def _finish_blocking(value: Any, steps: Steps) -> Any:
    """Take the steps on this thread, and from the first awaitable on, on the background loop."""
    value, steps = apply_sync_steps(value, steps)
    if not is_pending(value):
        return value
    return run_blocking(await_with_timeout(BLOCKING, lambda: apply_steps(value, steps)))


def _blank(cls: type[T]) -> T:
    return object.__new__(cls)
