"""Reads a workbook with Polars and fastexcel, and writes it as CSV for COPY.

Prints the seconds that this takes, without starting Python, and the most megabytes that it used.
"""
import resource
import sys
import time

import fastexcel  # noqa: F401 (imported here so that it is not timed)
import polars

start = time.perf_counter()
polars.read_excel(sys.argv[1], engine="calamine").write_csv(sys.argv[2], include_header=False)
print(f"{time.perf_counter() - start:.4f}", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
