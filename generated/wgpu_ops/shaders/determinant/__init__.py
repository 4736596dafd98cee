"""The macros and records that templates import: a module for each library."""
