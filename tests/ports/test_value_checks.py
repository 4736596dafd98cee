"""Errors that the GPU finds in tensors, which come at the next read."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.port_ops import INTEGERS

TABLE = [10.0, 11.0, 12.0]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_an_index_out_of_range_raises_at_the_next_read(ops, dtype):
    signed = dtype[0] == "i"
    good = [2, 0, -3 if signed else 1]
    for bad in [3, 7] + [-4] * signed + [2**32 + 1, -(2**63)] * (dtype == "int64"):
        y = ops.Take()(TABLE, ops.tensor([*good * 3000, bad], dtype))
        allowed = f"from {-3 * signed} to 2"
        with pytest.raises(ops.ArgumentError, match=f"^test.Take: at holds {bad}, .* {allowed}"):
            y.tolist()
        assert ops.Take()(TABLE, ops.tensor(good, dtype)).tolist() == [TABLE[i] for i in good]


@pytest.mark.parametrize(
    "read",
    [
        lambda ops: np.asarray(ops.tensor([1.0])),
        lambda ops: ops.empty([0]).tolist(),
        lambda ops: ops.default_device().synchronize(),
    ],
)
def test_any_read_raises_the_first_error_once(ops, read):
    wide, index = ops.tensor([0, 2**31], "int64"), ops.tensor([5])
    for _ in ("cold", "warm"):
        ops.Narrow()(wide)
        ops.Take()(TABLE, index)
        with pytest.raises(ops.ArgumentError, match=r"Narrow: x holds 2147483648, but int32"):
            read(ops)
        read(ops)


def test_another_threads_read_does_not_take_the_error_away(ops):
    table, bad = ops.tensor(TABLE), ops.tensor([7])
    with ThreadPoolExecutor(1) as other:
        for _ in ("cold", "warm"):
            y = ops.Take()(table, bad)
            assert "at holds 7" in str(other.submit(table.tolist).exception())
            assert other.submit(table.tolist).result() == TABLE
            with pytest.raises(ops.ArgumentError, match="at holds 7"):
                y.tolist()
            assert table.tolist() == TABLE


def test_a_replay_refuses_host_data_that_does_not_narrow(ops):
    replay = ops.record(ops.Narrow(), ops.tensor([0], "int64"))
    with pytest.raises(ops.ArgumentError, match=f"input 0 of the recording holds {2**31}"):
        replay([2**31])
    assert replay([2**31 - 1]).tolist() == [2**31 - 1]


def test_no_index_fits_an_empty_table(ops):
    assert ops.Take()([], ops.empty([0], "int32")).tolist() == []
    with pytest.raises(ops.ArgumentError, match="at holds 0, but values must be absent"):
        ops.Take()([], ops.tensor([0])).tolist()


def test_a_call_reads_nothing_back(ops, monkeypatch):
    x, transfers = ops.tensor([1, -(2**31)], "int64"), ops.default_device()._engine.transfers
    reads, read = [], transfers.read
    monkeypatch.setattr(transfers, "read", lambda *given: (reads.append(1), read(*given)))
    results = [ops.Narrow()(x) for _ in range(5)]
    assert not reads
    assert results[-1].tolist() == [1, -(2**31)]
    assert len(reads) == 1


def test_a_replay_checks_what_it_computes(ops):
    table, good = ops.tensor(TABLE), ops.tensor([2, 0], "int64")
    replay = ops.record(lambda x: ops.Take()(table, ops.Narrow()(x)), good)
    for bad, message in ((2**40, "Narrow: x"), (3, "Take: at")) * 2:
        assert replay(good).tolist() == [12, 10]
        y = replay(ops.tensor([0, bad], "int64"))
        with pytest.raises(ops.ArgumentError, match=f"{message} holds {bad}"):
            y.tolist()


def test_only_what_can_fail_is_checked(ops, passes_of):
    wide, narrow = (ops.tensor([1], dtype) for dtype in ("int64", "int32"))
    assert passes_of(ops.Narrow(), wide) == ["check x", "narrow x", "main"]
    assert passes_of(ops.Narrow(), narrow) == ["main"]
    assert "checked" not in str(ops.Narrow().explain(narrow))
    at = ops.TensorSpec([1], "uint8")
    small, large = (str(ops.Take().explain(ops.TensorSpec([n]), at)) for n in (255, 256))
    assert "at is checked on the GPU to be from 0 to 254" in small
    assert "checked" not in large
