"""How a model's settings say to make vectors or scores, read as sentence-transformers reads them.

A setting that would give other results than the ones computed here is refused by name.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import ModelError
from ..folders.folder import ModelFolder
from ..folders.settings import Settings
from .config import BertConfig
from .pooling import MODES

_HEADS = {
    "ForSequenceClassification": "a classifier or reranker",
    "ForTokenClassification": "a token classifier",
    "ForQuestionAnswering": "a question-answering model",
    "ForMultipleChoice": "a multiple-choice model",
}
_KINDS = {
    "SentenceTransformer": "a sentence embedding model",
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
_DENSE_ACTIVATIONS = {
    "torch.nn.modules.activation.Tanh": "Tanh",
    "torch.nn.modules.activation.GELU": "Gelu",
    "torch.nn.modules.activation.ReLU": "Relu",
    "torch.nn.modules.linear.Identity": "",
}
_ON_POOLED_VECTORS = dict.fromkeys(
    ["module_input_name", "module_output_name"], "sentence_embedding"
)

Modules = list[tuple[str, Path]]
"""Each module's class and folder. A model that transformers saved has none."""


@dataclass(frozen=True)
class Dense:
    subfolder: Path
    name: str
    inputs: int
    outputs: int
    activation: str = ""
    has_bias: bool = True


@dataclass(frozen=True)
class Recipe:
    subfolder: Path
    """Where the encoder's weights and its tokenizer are."""
    bert: BertConfig
    max_tokens: int
    lower_case: bool
    prompt: str
    width: int
    """Results are cut to this, after they are normalized."""
    pooling: tuple[str, ...] = ("mean",)
    pools_prompt: bool = True
    dense: tuple[Dense, ...] = ()
    normalizes: bool = False


def embedding_recipe(folder: ModelFolder) -> Recipe:
    general, modules = _general(folder, "SentenceTransformer"), _modules(folder)
    names = " ".join(name for name, _ in modules)
    if modules and not re.fullmatch("Transformer Pooling( Dense)*( Normalize)?", names):
        raise _other_modules(modules, "Transformer, then Pooling, any Dense and a last Normalize")
    recipe, config = _encoder(folder, general, modules, "feature-extraction", "last_hidden_state")
    if not modules and (head := _head(config)):
        raise ModelError(f"{folder.name} is {head}, not a sentence embedding model")
    for name, path in modules[1:]:
        settings = folder.settings(path / "config.json", required=name != "Normalize")
        recipe = _MODULES[name](recipe, path, settings)
    return replace(recipe, width=min(recipe.width, general.size("truncate_dim", recipe.width)))


def reranking_recipe(folder: ModelFolder) -> Recipe:
    general, modules = _general(folder, "CrossEncoder"), _modules(folder)
    if "Pooling" in dict(modules) and "model_type" not in general.values:
        raise ModelError(f"{folder.name} is a sentence embedding model, not a reranker")
    if [name for name, _ in modules] not in ([], ["Transformer"]):
        raise _other_modules(modules, "a Transformer alone")
    recipe, config = _encoder(folder, general, modules, "sequence-classification", "logits")
    if "ForSequenceClassification" not in (head := _head(config)):
        raise ModelError(f"{folder.name} is {head or 'an encoder with no head'}, not a reranker")
    labels = config.size("num_labels", len(config.section("id2label").values) or 2)
    if labels != 1:
        raise ModelError(f"{folder.name} is a classifier with {labels} labels; a reranker has one")
    is_bert, hidden = recipe.bert.kind == "bert", recipe.bert.hidden
    dense = (
        Dense(
            recipe.subfolder,
            "pooler.dense" if is_bert else "classifier.dense",
            hidden,
            hidden,
            "Tanh",
        ),
        Dense(recipe.subfolder, "classifier" if is_bert else "classifier.out_proj", hidden, 1),
    )
    return replace(recipe, pooling=("cls",), dense=dense, width=1)


def _general(folder: ModelFolder, wanted: str) -> Settings:
    general = folder.settings("config_sentence_transformers.json")
    if (kind := general.get("model_type", wanted)) != wanted:
        raise ModelError(f"{folder.name} is {_KINDS.get(kind, f'a {kind}')}, not {_KINDS[wanted]}")
    return general


def _encoder(
    folder: ModelFolder, general: Settings, modules: Modules, task: str, output: str
) -> tuple[Recipe, Settings]:
    """The recipe as far as the Transformer module decides it, and that module's config."""
    subfolder = modules[0][1] if modules else Path()
    folder.refuse_adapter(subfolder)
    config = folder.settings(subfolder / "config.json", required=True)
    bert = BertConfig.read(config)
    transformer = folder.settings(subfolder / "sentence_bert_config.json")
    transformer.require({"transformer_task": task, **dict.fromkeys(_OVERRIDES)})
    text_output = transformer.section("modality_config").section("text")
    text_output.require({"method": "forward", "method_output_name": output})
    tokenizer = folder.settings(subfolder / "tokenizer_config.json")
    limit = transformer.size("max_seq_length", tokenizer.size("model_max_length", bert.max_tokens))
    recipe = Recipe(
        subfolder=subfolder,
        bert=bert,
        max_tokens=min(limit, bert.max_tokens),
        lower_case=transformer.get("do_lower_case", False),
        prompt=_default_prompt(general),
        width=bert.hidden,
    )
    return recipe, config


def _with_pooling(recipe: Recipe, _path: Path, settings: Settings) -> Recipe:
    modes, pools_prompt = _pooling_modes(settings), settings.get("include_prompt", True)
    return replace(
        recipe, pooling=modes, pools_prompt=pools_prompt, width=len(modes) * recipe.width
    )


def _with_dense(recipe: Recipe, path: Path, settings: Settings) -> Recipe:
    settings.require({"in_features": recipe.width, "use_residual": None, **_ON_POOLED_VECTORS})
    activation = _DENSE_ACTIVATIONS[settings.choice("activation_function", _DENSE_ACTIVATIONS)]
    width = settings.size("out_features", recipe.width)
    dense = Dense(path, "linear", recipe.width, width, activation, settings.get("bias", True))
    return replace(recipe, dense=(*recipe.dense, dense), width=width)


def _with_normalize(recipe: Recipe, _path: Path, settings: Settings) -> Recipe:
    settings.require(_ON_POOLED_VECTORS)
    return replace(recipe, normalizes=True)


_MODULES = {"Pooling": _with_pooling, "Dense": _with_dense, "Normalize": _with_normalize}


def _head(config: Settings) -> str:
    """What the model is, if it has a head for a task."""
    for architecture in map(str, config.get("architectures", list[object]())):
        for suffix, kind in _HEADS.items():
            if architecture.endswith(suffix):
                return f"{kind} ({architecture})"
    return ""


def _modules(folder: ModelFolder) -> Modules:
    file = "modules.json"
    if not folder.has(file):
        return []
    entries = folder.json(file)
    if not isinstance(entries, list) or not entries:
        raise ModelError(f"{file} must hold a JSON array of modules")
    modules = [Settings(f"an entry of {file}", entry) for entry in entries]
    return [(_class_name(each.get("type", "")), Path(each.get("path", ""))) for each in modules]


def _other_modules(modules: Modules, supported: str) -> ModelError:
    names = ", ".join(name for name, _ in modules)
    return ModelError(f"the model's modules are {names}; supported is {supported}")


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
