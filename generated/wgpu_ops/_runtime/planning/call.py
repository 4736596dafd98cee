"""The base of each op's `Call`: one request on one device, as guards see it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, cast

from ..language.device_info import DeviceInfo
from ..language.dtypes import DTYPES
from ..language.errors import ArgumentError
from ..language.helpers import checked_shape
from ..language.values import EVALUATION_ERRORS, T, to_list, why
from .buffers import HostPort, Port, Ports
from .definition import Definition, Output
from .parameters import checked
from .plan import Plan
from .port_types import PortTypes
from .request import Request, Settings
from .spec import Shape, TensorSpec
from .variadic import itemized, items_among, port_name


class Selector(Protocol):
    """What a call's guards tell, and ask of, the selection that runs them."""

    def demote_if(self, condition: object) -> None: ...
    def commit(self) -> None: ...
    def first_match(self, variants: tuple[Callable[[Any], Plan], ...]) -> Plan: ...


class DeriveError(Exception):
    """A named value or an output's shape cannot be computed for this request."""

    def __init__(self, message: str, function: Callable[..., Any]) -> None:
        super().__init__(message)
        self.function = function


class Derived:
    """A named value, computed once for a call."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function
        self.name = function.__name__
        self.__doc__ = function.__doc__
        self.compute: Callable[[Any], Any] = getattr(self, "_from_shape", function)

    def __get__(self, call: "BaseCall | None", owner: type | None = None) -> Any:
        if call is None:
            return self
        try:
            value = call.__dict__[self.name] = self.compute(call)
        except ArgumentError:
            raise
        except EVALUATION_ERRORS as error:
            raise DeriveError(f"cannot compute {self.name}: {why(error)}", self.function) from error
        return value


class _ShapedOutput(Derived):
    def _from_shape(self, call: "BaseCall") -> Port:
        return call._output(self.name, lambda: checked_shape(self.function(call)))


class _ShapedOutputs(Derived):
    def _from_shape(self, call: "BaseCall") -> Ports:
        if self.name not in call._dtypes:
            return Ports(self.name, ())
        shapes = itemized(self.name, map(checked_shape, to_list(self.function(call))))
        if not shapes:
            raise ValueError("it has no tensor")
        given = len(items_among(self.name, call._request.outputs))
        if given not in (0, len(shapes)):
            raise ArgumentError(f"out for {self.name} must have {len(shapes)} tensors, got {given}")
        return Ports(self.name, map(call._bound_output, shapes, shapes.values()))


def derived(function: Callable[[Any], T]) -> T:
    """Typed as its value, so that it can stand for a member that a strategy needs."""
    return cast(T, Derived(function))


def output_of_shape(function: Callable[[Any], object]) -> Port:
    """An output, from a method that gives its shape. That runs only if the output is present."""
    return cast(Port, _ShapedOutput(function))


def outputs_of_shapes(function: Callable[[Any], object]) -> Ports:
    """A variadic output, from a method that gives the shape of each of its tensors."""
    return cast(Ports, _ShapedOutputs(function))


class _LogicalDtypes:
    """Has each type variable's dtype by its long name."""

    if TYPE_CHECKING:

        def __getattr__(self, variable: str) -> str: ...


class BaseCall:
    """Has a member for each port, attribute, argument, tunable and type variable of the op."""

    _selection: Selector

    def __init__(
        self, definition: Definition, settings: Settings, request: Request, device: DeviceInfo
    ) -> None:
        types = PortTypes(definition)
        types.bind_inputs(request)
        self.device = device
        self.op_name = definition.name.rpartition(".")[2]
        self.logical_dtypes = _LogicalDtypes()
        self._definition = definition
        self._settings = settings
        self._request = request
        self._dtypes = types.dtypes

        members = vars(self)
        # Settings were checked when the op was made; scalar arguments come with each call.
        args = {arg.name: checked(arg, request.args.get(arg.name)) for arg in definition.args}
        for parameters, values in (
            (definition.attributes, settings.attributes),
            (definition.args, args),
            (definition.tunables, settings.tunables),
        ):
            for parameter in parameters:
                value = values.get(parameter.name, parameter.default)
                members[parameter.member or parameter.name] = value
        for port in definition.inputs:
            if port.variadic:
                names = items_among(port.name, request.inputs)
                items = (Port(k, request.inputs[k], port.storage, port.packed) for k in names)
                members[port.name] = Ports(port.name, items)
                continue
            spec = request.inputs.get(port.name)
            kind = HostPort if port.host else Port
            members[port.name] = kind(port.name, spec, port.storage, port.packed)
            if port.host:
                members[port.name].values = request.host_values.get(port.name)

        def code_of(output: Output) -> object:
            if output.dtype_code is None:
                return settings.attributes[str(output.dtype_attribute)]
            self._set_type_variables(types)
            try:
                return output.dtype_code(self)
            except (DeriveError, *EVALUATION_ERRORS) as error:
                reason = f"the dtype of {output.name} cannot be computed: {why(error)}"
                raise ArgumentError(reason) from error

        types.bind_outputs(request, code_of)
        self._set_type_variables(types)
        for output in definition.outputs:
            if output.name not in members and not hasattr(type(self), output.name):
                members[output.name] = self._output(output.name, None)

    def _set_type_variables(self, types: PortTypes) -> None:
        for variable in self._definition.types:
            first = types.first_ports.get(variable)
            logical: Any = first and types.dtypes[first.name]
            vars(self.logical_dtypes)[variable] = logical
            vars(self)[variable] = first and DTYPES[first.storage or logical].wgsl

    def _output(self, name: str, infer_shape: Callable[[], Shape] | None) -> Port:
        if name not in self._dtypes:
            return Port(name, None)
        destination = self._request.outputs.get(name)
        if infer_shape is not None:
            shape = infer_shape()
        elif destination is not None:
            shape = destination.shape
        else:
            raise ArgumentError(
                f"the shape of {name} does not follow from the inputs: "
                f"pass out={{{name!r}: TensorSpec(shape, dtype)}}"
            )
        return self._bound_output(name, shape)

    def _bound_output(self, name: str, shape: Shape) -> Port:
        destination = self._request.outputs.get(name)
        if destination is not None and destination.shape != shape:
            raise ArgumentError(
                f"out for {name} must have shape {list(shape)}, got {list(destination.shape)}"
            )
        port = next(port for port in self._definition.outputs if port.name == port_name(name))
        return Port(name, TensorSpec(shape, self._dtypes[port.name]), port.storage, port.packed)

    def _derive_all(self) -> None:
        """The format computes every named value, so one that fails refuses the request.

        Those of strategies are left until they are read, but for a family's outputs.
        """
        for output in self._definition.outputs:
            getattr(self, output.name)
        for name, value in vars(type(self)).items():
            if isinstance(value, Derived):
                getattr(self, name)

    def tunable(self, name: str, default: T) -> T:
        """A tunable to which the variant gives its own default."""
        return cast(T, self._settings.tunables.get(name, default))

    def demote_if(self, condition: object) -> None:
        """If `condition` is true, the variant wins only when no undemoted one accepts."""
        self._selection.demote_if(condition)

    def commit(self) -> None:
        """Ends the guards. From here on an error fails the call; no other variant is tried."""
        self._selection.commit()
