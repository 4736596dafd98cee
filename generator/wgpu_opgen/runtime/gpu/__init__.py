"""Runs plans: devices, with their memory, queues and pipelines."""
