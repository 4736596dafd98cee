"""The selection logic that ops share: a module for each strategy."""
