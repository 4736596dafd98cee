"""From the resolved model to text. Nothing here validates or writes."""
