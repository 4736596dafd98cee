"""The operators of tensors that a manifest may say its op `serves`."""

SYMBOLS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "matmul": "@",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "neg": "unary -",
    "abs": "abs",
    "invert": "~",
    "astype": "astype",
    "transpose": ".T",
    "slice": "indexing",
}
"""By name: what errors call each."""

DTYPE = "$dtype"
"""Stands, as an attribute's value, for the ONNX code of the dtype that `astype` is to give."""
