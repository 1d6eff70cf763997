"""The memory of this process and its engine."""

import psutil


def resident_megabytes():
    us = psutil.Process()
    return round(sum(process.memory_info().rss for process in [us, *us.children(recursive=True)]) / 1e6, 1)
