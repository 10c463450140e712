"""Holds the CPU kernels to one instruction set, through the Highway that they have loaded."""

import ctypes

# The targets of kernels/cpu/targets.h on x86, by their bits. A lower bit is a better target.
TARGETS = {"AVX-512": 1 << 8, "AVX2": 1 << 9, "SSE2": 1 << 14}


class Simd:
    def __init__(self, library):
        # A library's handle also finds the symbols of those that it needs.
        symbols = ctypes.CDLL(str(library))
        self.disable = symbols["_ZN3hwy14DisableTargetsEl"]
        self.dispatched = symbols["_ZN3hwy16DispatchedTargetEv"]
        self.dispatched.restype = ctypes.c_int64

    def limit_to(self, target):
        """Gives the target that is then in use, which is a lesser one if the processor lacks it."""
        self.disable(ctypes.c_int64(TARGETS[target] - 1))
        return next((name for name, bit in TARGETS.items() if self.dispatched() == bit), "not x86")
