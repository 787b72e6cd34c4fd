"""Turn the kernels into machine code. This changes Numba's typing, so it gets a process of its own.

Numba only translates. LLVM optimises once, at the end, rather than again for every function.
"""

import gc
import math
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.typeinfer import TypeInferer
from numba.extending import intrinsic, register_jitable

from models.engine.compiled import FUNCTIONS
from models.engine.kernel import KERNELS, Work, new_work
from models.engine.running.machine_code import target_machine
from models.engine.state import new_states
from models.gases import GASES
from models.readings import Readings
from models.units import Fleet

# The kernels allocate nothing, so they need neither Numba nor Python to run.
_LEAN: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_LEAN |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_WIDER = {types.float32: types.float64} | dict.fromkeys(
    (types.int8, types.uint8, types.int32, types.uint32), types.int64
)


def compile_kernels() -> bytes:
    gc.disable()  # The process is about to end.
    _only_translate()
    _compute_as_python_does()
    for function in FUNCTIONS:
        register_jitable(no_rewrites=True, **_LEAN)(function)
    unpack = _unpacker(_example_work())
    module, *others = (_translate(kernel, unpack) for kernel in KERNELS)
    for other in others:
        module.link_in(other)
    return _optimise(module)


def _only_translate() -> None:
    """Numba would optimise and load each function, with all that it calls, on the way."""
    for owner, steps in (
        (JITCodeLibrary, ("_optimize_functions", "_optimize_final_module")),
        (JITCPUCodegen, ("_add_module", "set_env")),
    ):
        for step in steps:
            setattr(owner, step, lambda *_: None)


def _compute_as_python_does() -> None:
    """Make every variable 64 bits wide. Numba would do sums on 32-bit fields in 32 bits."""
    add_type = TypeInferer.add_type

    def add_wide_type(self: TypeInferer, var: str, tp: Any, *more: Any, **named: Any) -> None:
        add_type(self, var, _WIDER.get(tp, tp), *more, **named)

    TypeInferer.add_type = add_wide_type  # type: ignore[method-assign]


def _example_work() -> Work:
    none = np.zeros(0, np.int32)
    readings = Readings([], none, none.astype(np.int64), np.zeros((0, len(GASES))), none.view("u1"))
    return new_work(new_states(0), readings, Fleet(), 0)


def _unpacker(example: Work) -> Any:
    """Return a function that makes a `Work` from a table of each array's address and length."""
    work_type = numba.typeof(example)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        def cell(index: int) -> Any:
            return builder.load(builder.gep(arguments[0], [number(index)]))

        def number(value: int) -> Any:
            return context.get_constant(types.intp, value)

        arrays = []
        for index, (like, array_type) in enumerate(zip(example, work_type, strict=True)):
            array, inner = context.make_array(array_type)(context, builder), like.shape[1:]
            context.populate_array(
                array,
                data=builder.inttoptr(cell(2 * index), array.data.type),
                shape=[cell(2 * index + 1), *map(number, inner)],
                strides=[number(like.itemsize * math.prod(inner[n:])) for n in range(like.ndim)],
                itemsize=number(like.itemsize),
                meminfo=None,
            )
            arrays.append(array._getvalue())
        return context.make_tuple(builder, work_type, arrays)

    return intrinsic(lambda context, table: (work_type(table), generate))


def _translate(kernel: Callable[[Work], None], unpack: Any) -> llvm.ModuleRef:
    signature = types.void(types.CPointer(types.intp))
    entry = numba.njit(signature, **_LEAN)(lambda table: kernel(unpack(table)))
    result: Any = entry.overloads[signature.args]
    module = llvm.parse_assembly(result.library.get_llvm_str())
    module.get_function(result.fndesc.llvm_func_name).name = kernel.__name__
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != kernel.__name__:
            value.linkage = "internal"
    return module


def _optimise(module: llvm.ModuleRef) -> bytes:
    machine = target_machine()
    for function in module.functions:
        if function.linkage == llvm.Linkage.internal:
            function.add_function_attribute("alwaysinline")
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    wanted = [f.name for f in module.functions if f.is_declaration]
    if foreign := [name for name in wanted if name.startswith(("numba", "NRT", "Py", "_Py"))]:
        raise TypeError(f"A kernel needs more than the C library: {', '.join(foreign)}")
    return machine.emit_object(module)
