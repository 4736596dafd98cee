"""What text models share: their files, weights, tokenizers and lookup tables."""
