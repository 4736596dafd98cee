"""Sentence embeddings from a BERT encoder on the GPU. The work is done in embedding/.

Needs: pip install huggingface_hub numpy safetensors "tokenizers>=0.23" tqdm
"""

from embedding.cli import main

if __name__ == "__main__":
    main()
