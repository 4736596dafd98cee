"""From an op's definition and a request to a plan, or to the reason for none. No GPU is needed."""
