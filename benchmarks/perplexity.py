"""How well a language model predicts a text, through Generator and through transformers."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

import gguf
import numpy as np
import torch
import transformers
from numpy.typing import NDArray

import wgpu_models

Logits = NDArray[np.float32]
"""A row for each token, which predicts the next."""

FORMS = {
    "By default": ("float32", None),
    '`dtype="float16", bits=8`': ("float16", 8),
    '`dtype="float16", bits=4`': ("float16", 4),
}


def perplexity(logits: Logits, following: list[int]) -> float:
    loss = torch.nn.functional.cross_entropy(torch.tensor(logits).double(), torch.tensor(following))
    return float(loss.exp())


def divergence(logits: Logits, reference: Logits) -> float:
    """Kullback and Leibler's, for the mean token. A short text sways it less than perplexity."""
    found, wanted = (torch.tensor(each).double().log_softmax(-1) for each in (logits, reference))
    return float(torch.nn.functional.kl_div(found, wanted, reduction="batchmean", log_target=True))


def with_transformers(name: str, ids: list[int]) -> tuple[Logits, Logits]:
    """In float32, and then with every matrix rounded as llama.cpp's Q4_0 rounds it."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    model.requires_grad_(False)
    exact = model(torch.tensor([ids])).logits[0].numpy()
    form = gguf.GGMLQuantizationType.Q4_0
    for matrix in (each for each in model.parameters() if each.ndim == 2):
        matrix.copy_(torch.tensor(gguf.dequantize(gguf.quantize(matrix.numpy(), form), form)))
    return exact, model(torch.tensor([ids])).logits[0].numpy()


def rows(model: str, ids: list[int]) -> Iterator[list[str]]:
    given, following = ids[:-1], ids[1:]
    exact, rounded = with_transformers(model, given)

    def row(name: str, *results: Logits) -> list[str]:
        figures = [f"{perplexity(each, following):.2f}" for each in results]
        return [name, *[*figures, ""][:2], f"{divergence(results[-1], exact):.4f}"]

    yield row("transformers in float32", exact)
    yield row("transformers, with llama.cpp's Q4_0 weights", rounded)
    for name, form in FORMS.items():
        generator = wgpu_models.Generator(model, *form)
        whole = generator.logits(given)
        # One row takes the kernels that decoding takes, over a cache that they have filled.
        single = np.vstack([generator.logits(given[: at + 1], at) for at in range(len(given))])
        yield row(name, whole, single)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.perplexity", description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=512, help="how many to predict")
    parser.add_argument("--text", type=Path, help="default: Python's help on its objects")
    arguments = parser.parse_args()
    text = arguments.text.read_text("utf-8-sig") if arguments.text else topics["objects"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    ids = tokenizer(" ".join(text.split())).input_ids[: arguments.tokens + 1]
    print(f"| {len(ids) - 1} tokens | As a prompt | A token at a time | Divergence |")
    print("|---|--:|--:|--:|")
    for cells in rows(arguments.model, ids):
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
