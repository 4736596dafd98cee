"""The shape and dtype of a tensor, with the place of its like in a device's pool."""

from ..language.device_info import binding_limit
from ..language.errors import ArgumentError
from ..planning.spec import TensorSpec
from .device import Device


class Form:
    """A spec on a device. Equal forms are one object, so they make cheap keys."""

    __slots__ = ("__weakref__", "device", "engine", "nbytes", "shelf", "spec")

    def __init__(self, device: Device, spec: TensorSpec) -> None:
        self.device = device
        self.engine = device._engine
        self.spec = spec
        self.nbytes = spec.nbytes
        self.shelf = self.engine.pool.shelf(self.nbytes)


def form_of(device: Device, spec: TensorSpec, name: str = "the tensor") -> Form:
    form: Form | None = device._engine.forms.get(spec)
    if form is None:
        form = Form(device, spec)
        limit = binding_limit(device.info.limits)
        if form.nbytes > limit:
            raise ArgumentError(
                f"{name}, {spec}, takes {form.nbytes:,} bytes, "
                f"past the device's binding limit of {limit:,} bytes"
            )
        device._engine.forms[spec] = form
    return form
