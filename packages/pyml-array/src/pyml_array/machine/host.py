"""The vector registers of the processor that numba compiles for."""

import platform

import numba
from numba.core.codegen import get_host_cpu_features

_CHOSEN = numba.config.CPU_FEATURES
_FEATURES = (get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
VECTOR_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
VECTOR_REGISTERS = 16 if IS_X86 and VECTOR_BYTES < 64 else 32
