"""What a user can get wrong."""


class ModelError(Exception):
    """The model cannot be found or read, or is not one that is computed here."""


class TextError(ValueError):
    """Something given as text is not text."""
