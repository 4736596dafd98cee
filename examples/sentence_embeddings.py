"""Sentence embeddings on the GPU: `wgpu-models embed`, with a default model.

Needs: pip install ./generated ./models
"""

import argparse
import sys

import wgpu_models.cli

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        usage="%(prog)s [--model NAME_OR_DIR] [--dtype float16] [--json] (TEXT ... | --file PATH)",
        description="Prints how similar texts are, or their vectors.",
    )
    default = "sentence-transformers/all-MiniLM-L6-v2"
    parser.add_argument(
        "--model", default=default, metavar="NAME_OR_DIR", help=f"default: {default}"
    )
    own, others = parser.parse_known_args()
    sys.exit(wgpu_models.cli.main(["embed", own.model, *others]))
