"""Words a finding so that it is the same for each op that has it from a strategy."""

import re


def without_op_name(op_id: str, text: str) -> str:
    """The name of a strategy's pass starts with the op's, as in `Softmax.Normalize`."""
    return re.sub(rf"(?<!\S){re.escape(op_id.rpartition('.')[2])}\.(?=\w)", "", text)
