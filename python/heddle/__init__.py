"""GPU leases, and task graphs over NumPy arrays with compiled kernels."""

from ._data import Access, Data, Mode
from ._lease import Card, Lease, lease
from ._library import Error, NoWorker, Status, TaskFailed, Timeout
from ._runtime import Kernel, Runtime

__all__ = [
    "Access",
    "Card",
    "Data",
    "Error",
    "Kernel",
    "Lease",
    "Mode",
    "NoWorker",
    "Runtime",
    "Status",
    "TaskFailed",
    "Timeout",
    "lease",
]
