"""What programs take from the module onnxruntime to make a session."""

from enum import IntEnum


class GraphOptimizationLevel(IntEnum):
    """Each but the first means all of fusion."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """Any setting may be assigned. Those of threads, arenas and logs mean nothing here."""

    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL


def get_available_providers() -> list[str]:
    return ["WgpuExecutionProvider"]
