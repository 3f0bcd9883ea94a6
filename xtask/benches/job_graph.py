import heapq


def list_schedule(seconds: list[float], workers: int) -> float:
    """When the last task ends, if each starts in turn on the first free worker."""
    ends = [0.0] * workers
    for task in seconds:
        heapq.heapreplace(ends, ends[0] + task)
    return max(ends)
