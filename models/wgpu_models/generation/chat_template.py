"""A model's own way to write a conversation as a prompt."""

import functools
import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.parser
import jinja2.sandbox

from ..errors import FeedError, ModelError
from ..folders.folder import ModelFolder
from ..folders.tokenizing import check_text

Messages = Sequence[Mapping[str, Any]]


class ChatTemplate:
    def __init__(self, folder: ModelFolder) -> None:
        self._model = folder.name
        settings = folder.settings("tokenizer_config.json").values
        named = folder.settings("special_tokens_map.json").values | settings
        tokens = {
            name: token.get("content") if isinstance(token, dict) else token
            for name, token in named.items()
            if name.endswith("_token")
        }
        self.special_tokens = {name: text for name, text in tokens.items() if isinstance(text, str)}
        has_file = folder.has("chat_template.jinja")
        source = folder.text("chat_template.jinja") if has_file else settings.get("chat_template")
        if isinstance(source, list):
            entries = (each for each in source if isinstance(each, dict))
            source = next((e.get("template") for e in entries if e.get("name") == "default"), None)
        self.source: str | None = source if isinstance(source, str) else None

    def render(self, messages: Messages, variables: Mapping[str, object]) -> str:
        """The prompt for the assistant's next message."""
        _check(messages)
        template = self._template
        context = {"tools": None, "documents": None, "add_generation_prompt": True}
        try:
            return template.render(
                {**self.special_tokens, **context, **variables}, messages=messages
            )
        except Exception as error:  # A template is a program, and can raise anything.
            raise FeedError(f"the chat template refuses these messages: {error}") from None

    @functools.cached_property
    def _template(self) -> jinja2.Template:
        if self.source is None:
            raise ModelError(f"{self._model} has no chat template, so it can only complete a text")
        # Sandboxed, since templates come from strangers. Their authors expect the rest.
        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[jinja2.ext.loopcontrols, _Generation]
        )
        environment.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
        environment.globals["raise_exception"] = _refuse
        environment.globals["strftime_now"] = lambda form: datetime.now().strftime(form)
        try:
            return environment.from_string(self.source)
        except jinja2.TemplateSyntaxError as error:
            place = f"line {error.lineno} of the chat template of {self._model}"
            raise ModelError(f"{place} is not valid: {error.message}") from None


class _Generation(jinja2.ext.Extension):
    """`{% generation %}` marks the assistant's text for training, and changes nothing."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _check(messages: object) -> None:
    if isinstance(messages, str | bytes) or not isinstance(messages, Sequence) or not messages:
        raise FeedError("messages must be a list of one or more dicts with a role and content")
    for index, message in enumerate(messages):
        if not isinstance(message, Mapping):
            raise FeedError(f"messages[{index}] must be a dict, got {type(message).__name__}")
        check_text(f"the role of messages[{index}]", message.get("role"))
        if "tool_calls" not in message:
            check_text(f"the content of messages[{index}]", message.get("content"))
