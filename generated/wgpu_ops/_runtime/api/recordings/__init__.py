"""Turns a trace into something to replay."""
