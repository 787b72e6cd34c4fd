"""The compiled kernels as one object file: where it is kept, and how it is called."""

import ctypes
import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm
import numpy as np
import platformdirs

from models.engine.kernel import KERNELS, Work

MODELS = Path(__file__).parents[2]
_COMPILED_IN = ("*.py", "standards/*.py", "engine/**/*.py")
_SOURCES = b"".join(p.read_bytes() for name in _COMPILED_IN for p in sorted(MODELS.glob(name)))
# Only what most processors have, so that an image can be built on one and run on another.
_FEATURES = ",".join(
    f"+{f}" for f in ("avx2", "bmi", "bmi2") if llvm.get_host_cpu_features().get(f)
)
_TARGET = f"{llvm.get_process_triple()} {_FEATURES} {llvmlite.__version__}"
FILE_NAME = f"kernels-{hashlib.sha256(_SOURCES + _TARGET.encode()).hexdigest()[:32]}.bin"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
# Numba's calling convention: a status, from a result, an error and the arguments. It frees the GIL.
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


class MachineCode:
    def __init__(self, code: bytes) -> None:
        self._code = code
        self._loader = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        self._loader.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._loader.finalize_object()
        self._entries = {k: _ENTRY(self._loader.get_function_address(k.__name__)) for k in KERNELS}

    def run(self, kernel: Callable[[Work], None], work: Work) -> None:
        table = np.array([number for a in work for number in (a.ctypes.data, len(a))], np.uintp)
        result, error = ctypes.c_void_p(), ctypes.c_void_p()
        if self._entries[kernel](ctypes.byref(result), ctypes.byref(error), table.ctypes.data) > 0:
            raise IndexError(f"{kernel.__name__} looked past the end of a table")


def target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(features=_FEATURES, opt=3, codemodel="jitdefault", jit=True)


def with_checksum(code: bytes) -> bytes:
    return hashlib.sha256(code).digest() + code


def verified(checksummed: bytes) -> bytes | None:
    """Return the code if it is whole. LLVM would crash the process on anything else."""
    code = checksummed[_CHECKSUM_BYTES:]
    return code if with_checksum(code) == checksummed else None


def read_kept() -> bytes | None:
    for folder in _folders():
        with suppress(OSError):
            if code := verified((folder / FILE_NAME).read_bytes()):
                return code
    return None


def keep(code: bytes) -> None:
    """Write to the first folder that allows it. With none, each process compiles for itself."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            unfinished = folder / f"kernels-{os.getpid()}.part"
            unfinished.write_bytes(with_checksum(code))
            kept = unfinished.replace(folder / FILE_NAME)
            if folder.is_relative_to(MODELS):  # Other installs may share the user's cache.
                for outdated in set(folder.glob("kernels-*")) - {kept}:
                    outdated.unlink()
            return


def _folders() -> list[Path]:
    folders = [MODELS / "engine" / "__pycache__"]
    with suppress(RuntimeError):  # A container's user may have no home.
        folders.append(platformdirs.user_cache_path("dgawatch") / "engine")
    return folders
