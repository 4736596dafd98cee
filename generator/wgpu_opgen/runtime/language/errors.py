"""The errors that the package raises."""


class Error(Exception):
    """Base of every error that this package raises."""


class ArgumentError(Error, ValueError):
    """An input, output, attribute or tunable is not what the op takes."""


class NoVariantError(ArgumentError):
    """No variant accepts the request. The message says why each one declined."""


class PlanError(Error):
    """The chosen variant gave a plan that cannot run, such as a grid past the device's limit."""


class DeviceError(Error):
    """The device is missing, lacks a feature or memory, or refused a shader."""
