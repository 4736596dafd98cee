"""How a model's settings say to make vectors, read as sentence-transformers reads them.

A setting that would give other vectors than the ones computed here is refused by name.
"""

from dataclasses import dataclass
from pathlib import Path

from .bert import BertConfig
from .errors import ModelError
from .folder import ModelFolder, Settings
from .pooling import MODES

_HEADS = {
    "ForSequenceClassification": "a classifier or reranker",
    "ForTokenClassification": "a token classifier",
    "ForQuestionAnswering": "a question-answering model",
    "ForMultipleChoice": "a multiple-choice model",
}
_OTHER_KINDS = {
    "CrossEncoder": "a reranker",
    "SparseEncoder": "a sparse encoder",
    "MultiVectorEncoder": "a multi-vector encoder",
}
# The older way to name modes, in the order in which their vectors are joined.
_MODE_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_OVERRIDES = (
    "config_args",
    "config_kwargs",
    "processing_kwargs",
    "processor_kwargs",
    "tokenizer_args",
    "tokenizer_name_or_path",
)


@dataclass(frozen=True)
class Recipe:
    subfolder: Path
    """Where the encoder's weights and its tokenizer are."""
    bert: BertConfig
    max_tokens: int
    lower_case: bool
    prompt: str
    pools_prompt: bool
    pooling: tuple[str, ...]
    normalizes: bool
    width: int
    """Vectors are cut to this, after they are normalized."""


def read_recipe(folder: ModelFolder) -> Recipe:
    general = folder.settings(Path("config_sentence_transformers.json"))
    kind = general.get("model_type", "SentenceTransformer")
    if kind != "SentenceTransformer":
        raise _not_an_embedder(folder, _OTHER_KINDS.get(kind, f"a {kind}"))
    modules = _modules(folder)
    subfolder = modules.get("Transformer", Path())
    config = folder.settings(subfolder / "config.json", required=True)
    if not modules:
        _refuse_heads(folder, config)
    if folder.has(subfolder / "adapter_config.json"):
        raise ModelError(f"{folder.name} has an adapter; merge it into the weights")
    bert = BertConfig.read(config)

    transformer = folder.settings(subfolder / "sentence_bert_config.json")
    transformer.require({"transformer_task": "feature-extraction", **dict.fromkeys(_OVERRIDES)})
    text_output = transformer.section("modality_config").section("text")
    text_output.require({"method": "forward", "method_output_name": "last_hidden_state"})
    tokenizer = folder.settings(subfolder / "tokenizer_config.json")
    limit = transformer.size("max_seq_length", tokenizer.size("model_max_length", bert.positions))

    pooling = Settings("the default pooling", {})
    if modules:
        pooling = folder.settings(modules["Pooling"] / "config.json", required=True)
    if "Normalize" in modules:
        names = dict.fromkeys(["module_input_name", "module_output_name"], "sentence_embedding")
        folder.settings(modules["Normalize"] / "config.json").require(names)
    modes = _pooling_modes(pooling)
    width = len(modes) * bert.hidden
    return Recipe(
        subfolder=subfolder,
        bert=bert,
        max_tokens=min(limit, bert.positions),
        lower_case=transformer.get("do_lower_case", False),
        prompt=_default_prompt(general),
        pools_prompt=pooling.get("include_prompt", True),
        pooling=modes,
        normalizes="Normalize" in modules,
        width=min(width, general.size("truncate_dim", width)),
    )


def _not_an_embedder(folder: ModelFolder, kind: str) -> ModelError:
    return ModelError(f"{folder.name} is {kind}, not a sentence embedding model")


def _refuse_heads(folder: ModelFolder, config: Settings) -> None:
    for architecture in map(str, config.get("architectures", list[object]())):
        for suffix, kind in _HEADS.items():
            if architecture.endswith(suffix):
                raise _not_an_embedder(folder, f"{kind} ({architecture})")


def _modules(folder: ModelFolder) -> dict[str, Path]:
    """The folder of each module. A model that transformers saved has none."""
    file = Path("modules.json")
    if not folder.has(file):
        return {}
    entries = folder.json(file)
    if not isinstance(entries, list):
        raise ModelError(f"{file} must hold a JSON array")
    modules = [Settings(f"an entry of {file}", entry) for entry in entries]
    names = [_class_name(module.get("type", "")) for module in modules]
    if names not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
        raise ModelError(
            f"the model's modules are {names}; "
            "only Transformer, then Pooling, then optionally Normalize are supported"
        )
    return {name: Path(module.get("path", "")) for name, module in zip(names, modules, strict=True)}


def _class_name(path: str) -> str:
    """The library moves its classes between releases. Anyone else's keep their full name."""
    return path.rpartition(".")[2] if path.startswith("sentence_transformers.") else path


def _pooling_modes(pooling: Settings) -> tuple[str, ...]:
    flagged = [mode for flag, mode in _MODE_FLAGS.items() if pooling.get(flag, False)]
    named = pooling.values.get("pooling_mode", flagged or "mean")
    modes = tuple(map(str, named if named and isinstance(named, list) else [named]))
    for mode in modes:
        if mode not in MODES:
            raise ModelError(f"the model's pooling is {mode!r}; supported are {', '.join(MODES)}")
    return modes


def _default_prompt(general: Settings) -> str:
    name = general.get("default_prompt_name", "")
    if name and name not in general.get("prompts", dict[str, object]()):
        raise ModelError(f"default_prompt_name in {general.source} is {name}, which is no prompt")
    return general.section("prompts").get(name, "")
