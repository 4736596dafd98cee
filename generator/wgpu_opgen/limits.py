"""How large a source may be. Past these, generating stops with an error."""

FILE_BYTES = 4 * 2**20
JSON_DEPTH = 48
EXPRESSION_LENGTH = 2**15
EXPRESSION_DEPTH = 60
CHAIN_LENGTH = 400
"""Operands in one run of `and`, `or` or `~`, which do not count towards the depth."""
VARIANTS = 2000
EXPANDED_CHARACTERS = 8 * 2**20
"""The size of a manifest once its includes and families are expanded."""
INCLUDES = 256
SHARING_DEPTH = 32
"""Strategies that use strategies, and libraries that import libraries."""
TEMPLATE_CHARACTERS = 2**20
"""The size of a template with its includes."""
BLOCK_DEPTH = 32
LOOP_DEPTH = 16
"""Nested loops or repeat groups. Python compiles no more than 20."""
