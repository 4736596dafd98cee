"""The base of the generated op classes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Protocol, TypeAlias

from ..gpu.adapters import log_once
from ..gpu.device import Device, as_device
from ..language.device_info import DeviceInfo
from ..language.errors import ArgumentError, DeviceError
from ..planning.definition import Definition
from ..planning.plan import Plan
from ..planning.planning import make_plan, make_settings, select
from ..planning.request import Settings
from ..planning.spec import TensorSpec
from .arguments import Arguments, output_names
from .calls import Caller
from .host_values import tensor_attribute
from .tensor import Tensor
from .tuning import tunings

if TYPE_CHECKING:
    from ..planning.explanation import Explanation

__all__ = ["Destination", "DeviceLike", "Op", "SpecLike", "Tensor", "TensorLike", "Tunables"]


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


TensorLike: TypeAlias = Tensor | SupportsArray | Sequence[Any] | float
"""A tensor, or host data: an array, a buffer, nested lists or a number."""
SpecLike: TypeAlias = TensorLike | TensorSpec
_Place: TypeAlias = Tensor | TensorSpec | Sequence[Tensor] | Sequence[TensorSpec]
Destination: TypeAlias = _Place | Mapping[str, _Place] | None
"""Where the first output goes, or a mapping from the names of outputs to where they go."""
DeviceLike: TypeAlias = DeviceInfo | Device | None
Tunables: TypeAlias = Mapping[str, int | float | str | bool] | None


class Op:
    """An op with its attributes. It is immutable, and may be called from any thread."""

    definition: ClassVar[Definition]
    _caller: Caller

    def __init__(
        self, attributes: Mapping[str, Any], tunables: Tunables, variant: str | None
    ) -> None:
        tensors = (each.name for each in self.definition.attributes if each.kind == "tensor")
        attributes = {**attributes, **{k: tensor_attribute(k, attributes.get(k)) for k in tensors}}
        settings = make_settings(self.definition, attributes, tunables, variant)
        if tuning := tunings.get(self.definition.name):
            merged = {**tuning.tunables, **settings.tunables}
            try:
                settings = make_settings(self.definition, attributes, merged, variant)
            except ArgumentError as error:
                raise ArgumentError(f"{error} (from the tuning {tuning.path})") from None
        self.__setstate__(settings)

    def __getstate__(self) -> Settings:
        return self._caller.settings

    def __setstate__(self, settings: Settings) -> None:
        vars(self)["_caller"] = Caller.of(self.definition, settings)

    def __getattr__(self, name: str) -> Any:
        if any(attribute.name == name for attribute in type(self).definition.attributes):
            return self._caller.settings.attributes.get(name)
        raise AttributeError(
            f"{type(self).__name__} has no attribute {name!r}", name=name, obj=self
        )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable; make a new one to set {name}")

    def __repr__(self) -> str:
        settings = self._caller.settings
        values = {**settings.attributes, "tunables": dict(settings.tunables) or None}
        values["variant"] = settings.variant
        shown = (f"{name}={value!r}" for name, value in values.items() if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"

    def _call(
        self, inputs: Sequence[Any], args: Sequence[Any], out: Destination
    ) -> Sequence[Tensor]:
        program, tensors = self._caller.call(inputs, args, (), out)
        return [tensors[position] for position in program.required]

    def _call_for_lists(
        self, inputs: Sequence[Any], args: Sequence[Any], out: Destination
    ) -> Sequence[Any]:
        """`_call`, typed for an op with a variadic output."""
        return self._call(inputs, args, out)

    def _run(
        self,
        inputs: Sequence[Any],
        args: Sequence[Any],
        outputs: Iterable[str] | None,
        out: Destination,
    ) -> Sequence[Any]:
        program, tensors = self._caller.call(inputs, args, output_names(outputs), out)
        return [None if position is None else tensors[position] for position in program.results]

    def _plan(
        self,
        inputs: Sequence[Any],
        args: Sequence[Any],
        outputs: Iterable[str] | None,
        out: Destination,
        device: DeviceLike,
    ) -> Plan:
        arguments = Arguments(self.definition, inputs, args, outputs, out)
        info = device_info(device or arguments.device)
        return make_plan(self.definition, self._caller.settings, arguments.request, info)

    def _explain(
        self,
        inputs: Sequence[Any],
        args: Sequence[Any],
        outputs: Iterable[str] | None,
        out: Destination,
        device: DeviceLike,
    ) -> "Explanation":
        from ..planning.explanation import Explanation  # Late, to keep importing quick.

        arguments = Arguments(self.definition, inputs, args, outputs, out)
        info = device_info(device or arguments.device)
        selection = select(self.definition, self._caller.settings, arguments.request, info)
        return Explanation.of(selection)

    def _compile(
        self,
        inputs: Sequence[Any],
        args: Sequence[Any],
        outputs: Iterable[str] | None,
        out: Destination,
        device: DeviceLike,
    ) -> None:
        names = output_names(outputs)
        arguments = Arguments(self.definition, inputs, args, names, out)
        self._caller.prepare(arguments, args, names, as_device(device or arguments.device))


def device_info(device: Any) -> DeviceInfo:
    # By name, so that another generated package's DeviceInfo serves too.
    if type(device).__name__ == DeviceInfo.__name__:
        info: DeviceInfo = device
        return info
    try:
        return as_device(device).info
    except DeviceError:
        if device is not None:
            raise
        log_once(
            "No GPU adapter could be opened, so plan and explain assume a device with WebGPU's "
            "default limits, shader-f16 and no subgroups; pass device=DeviceInfo(...) for another"
        )
        return DeviceInfo(features={"shader-f16"})
