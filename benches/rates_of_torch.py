#!/usr/bin/env python3
"""Times PyTorch on the sorts and selections of `cargo bench --bench rates`, in the same table."""

import statistics
import sys
import time
from collections.abc import Callable

import torch  # type: ignore[import-not-found]

RUNS = 5


def report(name: str, rows: int, operator: Callable[[], object]) -> None:
    times = []
    for _ in range(1 + RUNS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        operator()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    median = statistics.median(times[1:])
    print(f"| {name} | {median * 1e3:.2f} | {rows / median / 1e9:.1f} |", flush=True)


def main() -> None:
    power = int(sys.argv[1]) if len(sys.argv) > 1 else 28
    rows = 2**power
    narrow = torch.randint(-(2**31), 2**31 - 1, (rows,), dtype=torch.int32, device="cuda")
    wide = torch.randint(-(2**63), 2**63 - 1, (rows,), dtype=torch.int64, device="cuda")
    print(f"2^{power} rows on {torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Operator | ms | G rows/s |\n|---|--:|--:|")
    report("sort with row numbers, 32-bit keys", rows, narrow.sort)
    report("sort with row numbers, 64-bit keys", rows, wide.sort)
    report("select half", rows, lambda: narrow[narrow < 0])
    report("top-100", rows, lambda: wide.topk(100))
    # torch.kthvalue gives a whole row to one block of threads, and so is far slower than a sort.
    report("k-th largest", rows, lambda: narrow.sort().values[rows // 2])


if __name__ == "__main__":
    main()
