"""Encoders of the BERT family, for embedding texts and reranking them."""
