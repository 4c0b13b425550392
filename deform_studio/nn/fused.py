"""A GPU kernel for nearest neighbours. It needs Triton, which CUDA torch brings on Linux.

It never writes the matrix of all distances, whose sorting took a quarter of a training step.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _nearest(  # type: ignore[no-untyped-def]
    queries, among, counts, rows, query_count, size, K: tl.constexpr, BLOCK: tl.constexpr
):
    query = tl.program_id(0).to(tl.int64)
    cloud = query // query_count
    count = tl.load(counts + cloud)
    columns = tl.arange(0, BLOCK)
    real = columns < count
    distances = tl.zeros([BLOCK], tl.float32)
    for axis in tl.static_range(3):
        places = tl.load(among + (3 * cloud + axis) * size + columns, mask=real, other=0.0)
        offsets = places - tl.load(queries + 3 * query + axis)
        distances += offsets * offsets
    distances = tl.where(real, distances, float("inf"))
    row = tl.min(columns, 0)
    for rank in range(K):
        least = tl.min(distances, 0)
        first = tl.min(tl.where(distances == least, columns, BLOCK), 0)
        row = tl.where((rank < count) & (first < count), first, row)
        tl.store(rows + query * K + rank, row.to(tl.int64))
        distances = tl.where(columns == row, float("inf"), distances)


def nearest_rows(queries: Tensor, among: Tensor, k: int, counts: Tensor) -> Tensor:
    """`neighbours.knn`, for clouds of a few thousand points."""
    batch, query_count, _ = queries.shape
    size = among.shape[1]
    block = max(32, triton.next_power_of_2(size))
    rows = torch.empty(batch, query_count, k, dtype=torch.long, device=queries.device)
    _nearest[(batch * query_count,)](
        queries.float().contiguous(),
        among.float().mT.contiguous(),
        counts.contiguous(),
        rows,
        query_count,
        size,
        K=k,
        BLOCK=block,
        num_warps=max(1, block // 1024),
    )
    return rows
