"""Times Embedder beside sentence-transformers, with text in and vectors out."""

import argparse
import functools
import json
import os
import statistics
import string
import tempfile
import time
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

import wgpu_ops as ops
from reference.bert_weights import MINILM, write_random_model
from wgpu_models.encoders.embedder import Embedder

from . import publishing

BATCH_SIZES = (2048, 1024, 512, 256, 128)
TOLERANCE = 1e-4
TARGET = 1.5
_SUFFIXES = ("s", "ed", "ing", "ly")

Results = dict[str, Any]


def random_words() -> list[str]:
    """The first are the shortest, as the commonest words are."""
    rng = np.random.default_rng(0)
    letters = rng.choice(list(string.ascii_lowercase), (40_000, 10))
    words = ["".join(row[: rng.integers(2, min(4 + i // 50, 11))]) for i, row in enumerate(letters)]
    return list(dict.fromkeys(words))[:30_000]


def write_model(folder: Path, words: Sequence[str]) -> None:
    """all-MiniLM-L6-v2's shapes and settings."""
    pieces = ["[PAD]", "[MASK]", ".", *(f"##{suffix}" for suffix in _SUFFIXES), *words]
    write_random_model(folder, MINILM, pieces)
    modules = {"Transformer": "", "Pooling": "pooling", "Normalize": "normalize"}
    files = {
        "tokenizer_config.json": {"tokenizer_class": "BertTokenizer"},
        "sentence_bert_config.json": {"max_seq_length": 256},
        "pooling/config.json": {"word_embedding_dimension": MINILM["hidden_size"]},
        "modules.json": [
            {"name": name, "type": f"sentence_transformers.models.{name}", "path": path}
            for name, path in modules.items()
        ],
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))


def random_sentences(words: Sequence[str], count: int) -> list[str]:
    """Words follow Zipf's law, and one in six has a suffix. Lengths are log-normal."""
    rng = np.random.default_rng(1)
    lengths = rng.lognormal(np.log(17), 0.6, count).astype(int).clip(1)
    ranks = (len(words) ** rng.random(lengths.sum())).astype(int) - 1
    suffixes = rng.choice([*_SUFFIXES, *[""] * 20], len(ranks))
    drawn = np.array(words)[ranks] + suffixes
    return [" ".join(each).capitalize() + "." for each in np.split(drawn, lengths.cumsum()[:-1])]


def seconds(action: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_one(embed: Callable[[str], object], texts: Sequence[str]) -> float:
    short = " ".join(texts[0].split()[:8])
    return seconds(lambda: embed(short), 21)


def time_ours(embed: Embedder, texts: Sequence[str]) -> Results:
    call = functools.partial(embed, texts)
    return {"first": seconds(call), "all": seconds(call, 3), "one": time_one(embed, texts)}


def race(folder: Path, texts: Sequence[str]) -> Results:
    import sentence_transformers  # Late, since it takes seconds and a report does not need it.

    ours = time_ours(embed := Embedder(folder), texts)
    print("our seconds:", ours, flush=True)  # So that a run that is cut short leaves something.
    model = sentence_transformers.SentenceTransformer(str(folder))
    encode = {size: functools.partial(model.encode, texts, batch_size=size) for size in BATCH_SIZES}
    # The largest batch comes first, and leaves PyTorch's allocator with enough for all.
    difference = float(np.abs(encode[max(BATCH_SIZES)]() - embed(texts)).max())
    if not difference <= TOLERANCE:
        raise SystemExit(f"the vectors differ by {difference}")
    by_size = {size: seconds(call) for size, call in encode.items()}
    print("their seconds, by batch size:", by_size, flush=True)
    lengths = [len(ids) for ids in model.tokenizer(texts, truncation=True)["input_ids"]]
    return {
        "device": ops.default_device().name,
        "their_device": model.device.type,
        "cores": os.cpu_count(),
        "versions": {
            n: metadata.version(n) for n in ("sentence-transformers", "torch", "tokenizers")
        },
        "texts": len(texts),
        "tokens": {"least": min(lengths), "mean": statistics.mean(lengths), "most": max(lengths)},
        "difference": difference,
        "ours": ours,
        "theirs": {"one": time_one(model.encode, texts), "by_size": by_size},
    }


def report(results: Results) -> str:
    ours, by_size, tokens = results["ours"], results["theirs"]["by_size"], results["tokens"]
    best = min(by_size, key=by_size.get)
    theirs = results["theirs"] | {"all": by_size[best]}
    sizes = ", ".join(map(str, sorted(map(int, by_size))))
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    many = f"{results['texts']:,} sentences"
    rows = [
        [
            name,
            *(f"{each[key] * 1e3:.1f}" for each in (ours, theirs)),
            f"{theirs[key] / ours[key]:.2f}x",
        ]
        for name, key in ((f"{many} (aim {TARGET}x)", "all"), ("One short text", "one"))
    ]
    rows.insert(1, [f"{many}, the first call", f"{ours['first'] * 1e3:.1f}", "", ""])
    header = [
        "Input",
        "Ours (ms)",
        f"sentence-transformers on {results['their_device'].upper()} (ms)",
    ]
    return (
        f"On {results['device']}, with {versions}.\n"
        f"Sentences have {tokens['least']} to {tokens['most']} tokens, "
        f"{tokens['mean']:.0f} on average. Of the batch sizes {sizes}, the best was {best}, "
        "and the vectors differ by at most "
        f"{results['difference']:.0e}.\n\n{publishing.table([*header, 'Speed-up'], rows)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.embedding", description=__doc__)
    add = parser.add_argument
    add("--texts", type=int, default=10_000, help="how many sentences")
    add("--out", type=Path, default=Path("build/embedding.json"), help="where the figures go")
    add("--report", type=Path, metavar="FILE", help="take an earlier run's figures")
    add("--publish", action="store_true", help="write the table into docs/benchmarks.md")
    options = parser.parse_args()
    if options.report:
        results = json.loads(options.report.read_bytes())
    else:
        with tempfile.TemporaryDirectory() as folder:
            write_model(Path(folder), words := random_words())
            results = race(Path(folder), random_sentences(words, options.texts))
        publishing.write_json(options.out, results)
    print(text := report(results))
    if options.publish:
        publishing.write_block("embedding", text)
        publishing.write_json(publishing.DATA / "embedding.json", results)


if __name__ == "__main__":
    main()
