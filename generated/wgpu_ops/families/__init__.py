"""What the ops of a family have in common: a module for each table."""
