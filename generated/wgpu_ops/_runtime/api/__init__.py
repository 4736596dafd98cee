"""What a package's users call: tensors, ops, recordings and profiles.

A call finds its `Program` (the plan, compiled for one device) by the forms of its tensors, finds
that program's `Work` (bind groups and grids) by the blocks that hold them, and appends the work to
the device's `Queue`. A warm call is therefore two dictionary look-ups and no call into wgpu.
"""
