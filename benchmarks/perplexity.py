"""How well a language model predicts a text, through Generator and through transformers.

python -m benchmarks.perplexity [MODEL] [--tokens 256] [--text FILE]
"""

import argparse
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

import wgpu_models

FORMS = {
    "float32": ("float32", None),
    "8 bits, float16": ("float16", 8),
    "4 bits, float16": ("float16", 4),
}


def perplexity(logits: NDArray[np.float32], ids: list[int]) -> float:
    """Row `i` of the logits is for `ids[i + 1]`."""
    loss = torch.nn.functional.cross_entropy(torch.tensor(logits).double(), torch.tensor(ids[1:]))
    return float(loss.exp())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=256, help="how many to predict")
    parser.add_argument("--text", type=Path, help="default: Python's help on its data model")
    arguments = parser.parse_args()
    text = arguments.text.read_text("utf-8") if arguments.text else topics["objects"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    ids = tokenizer(" ".join(text.split())).input_ids[: arguments.tokens + 1]
    given = ids[:-1]

    model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    with torch.no_grad():
        reference = perplexity(model(torch.tensor([given])).logits[0].numpy(), ids)
    print(f"| {len(given)} tokens | As a prompt | A token at a time |\n|---|--:|--:|")
    print(f"| transformers, float32 | {reference:.3f} | |", flush=True)
    for name, (dtype, bits) in FORMS.items():
        generator = wgpu_models.Generator(arguments.model, dtype, bits)
        whole = generator.logits(given)
        # One row takes the kernels that decoding takes, over a cache that they have filled.
        single = np.vstack([generator.logits(given[: at + 1], at) for at in range(len(given))])
        print(
            f"| {name} | {perplexity(whole, ids):.3f} | {perplexity(single, ids):.3f} |", flush=True
        )


if __name__ == "__main__":
    main()
