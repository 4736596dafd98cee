"""String literals and docstrings. All of a manifest's free text passes through here."""

import textwrap

import libcst as cst

LINE_LENGTH = 100
_COMMENT_WIDTH = LINE_LENGTH - len("        # ")


def escaped(text: str, quote: str = '"') -> str:
    """The inside of a one-line literal."""
    return "".join("\\" + quote if c == quote else c if c in "'\"" else repr(c)[1:-1] for c in text)


def string(text: str, quote: str = '"') -> cst.SimpleString:
    return cst.SimpleString(quote + escaped(text, quote) + quote)


def docstring(*paragraphs: str, depth: int) -> list[cst.SimpleStatementLine]:
    """No statement if there is no text. A paragraph's own lines and their indentation are kept."""
    margin = "    " * depth
    lines: list[str] = []
    for paragraph in filter(str.strip, paragraphs):
        for line in paragraph.strip().split("\n"):
            safe = escaped(line, quote='"' if '""' in line or line.endswith('"') else "")
            hanging = "    " * 2 if line.startswith(" ") else ""
            width = LINE_LENGTH - len(margin) - 6
            lines += textwrap.wrap(
                safe,
                width,
                subsequent_indent=hanging,
                break_long_words=False,
                break_on_hyphens=False,
            ) or [""]
        lines.append("")
    if not lines:
        return []
    body = lines[0] if len(lines) == 2 else f"\n{margin}".join(lines)
    return [cst.SimpleStatementLine([cst.Expr(cst.SimpleString(f'"""{body}"""'))])]


def comment_lines(text: str) -> list[str]:
    words = escaped(" ".join(text.split()), quote="")
    lines = textwrap.wrap(words, _COMMENT_WIDTH, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in lines]
