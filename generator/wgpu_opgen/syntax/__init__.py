"""The syntax tree that manifest expressions and templates share, and its parser."""
