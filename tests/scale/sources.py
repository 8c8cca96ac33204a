"""Dask collections that tell how they were read."""

import os
import signal
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np


def counted_array(values, n_chunks):
    """Return a Dask array, and a list that grows by one with each chunk read."""
    reads = []

    def read(part):
        reads.append(len(part))
        return part

    parts = np.array_split(values, n_chunks)
    blocks = [da.from_delayed(dask.delayed(read)(part), part.shape, part.dtype) for part in parts]
    return da.concatenate(blocks), reads


def counted_frame(frame, ends):
    """The same for a data frame, cut at the rows `ends`."""
    reads = []

    def read(run):
        reads.append(run)
        return frame.iloc[run]

    runs = list(map(slice, [0, *ends], [*ends, len(frame)]))
    return dd.from_map(read, runs, meta=frame[:0]), reads


def killing_its_worker(array, folder, on_read):
    """Return an array whose fourth chunk kills the process that reads it for the given time."""

    def read(block, block_id=None):
        if block_id[0] == 3:
            with Path(folder, "reads").open("a") as log:
                log.write("x")
            if Path(folder, "reads").stat().st_size == on_read:
                Path(folder, "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    return array.map_blocks(read, meta=np.empty((0, 0)))
