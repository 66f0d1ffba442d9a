"""Whether CUDA works in a fork of this process. Only forks ever initialise it."""

from __future__ import annotations

import ctypes
import os
import signal
import sys

from libraries import succeeds_in_a_fork

_DRIVER = "libcuda.so.1"
_NOT_INITIALIZED = 3
_PROBE_SECONDS = 60


def is_initialised() -> bool:
    try:
        driver = ctypes.CDLL(_DRIVER, os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != _NOT_INITIALIZED)


def _driver_works() -> bool:
    driver = ctypes.CDLL(_DRIVER)
    device, context, memory, byte = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_uint64(), ctypes.c_ubyte()
    one = ctypes.c_size_t(1)
    has_failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
        or driver.cuCtxSetCurrent(context)
        or driver.cuMemAlloc_v2(ctypes.byref(memory), one)
        or driver.cuMemsetD8_v2(memory, 42, one)
        or driver.cuMemcpyDtoH_v2(ctypes.byref(byte), memory, one)
    )
    return not has_failed and byte.value == 42


def _pytorch_works() -> bool:
    """PyTorch has a guard of its own, which refuses CUDA in a fork if the parent so much as counted the devices."""
    torch = sys.modules.get("torch")
    return torch is None or not torch.version.cuda or bool(torch.ones(2, device="cuda").sum().item() == 2)


def works_in_a_fork(devices: str) -> bool:
    def probe() -> bool:
        signal.alarm(_PROBE_SECONDS)
        os.environ["CUDA_VISIBLE_DEVICES"] = devices
        return _driver_works() and _pytorch_works()

    return succeeds_in_a_fork(probe)
