"""What goes wrong with a model. Each is also a `wgpu_ops.Error`."""

import wgpu_ops


class Error(wgpu_ops.Error):
    pass


class ModelError(Error):
    """The model cannot be read, or needs what is not supported."""


class FeedError(Error, ValueError):
    """The arguments of a run are not what the model takes."""


class RunError(Error):
    """A node cannot run on the values that reach it."""


class TextError(Error, ValueError):
    """Something given as text is not text."""


class ContextFullError(Error):
    """A prompt and its new text are longer than the model can take."""

    text = ""
    """What `complete` or `chat` had written by then."""
