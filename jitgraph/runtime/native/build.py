"""Python source to object code: Numba types and lowers it, and LLVM optimises it once.

Numba's usual pipeline would also optimise the code twice and link it into an engine that never frees anything.
This one keeps only the passes that the kernel language needs, and takes the LLVM module from there.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target

from jitgraph.runtime import machine
from jitgraph.runtime.native import language, system
from jitgraph.runtime.native.bridge import ArrayType, TileType, packed
from jitgraph.runtime.native.memory import Array, load
from jitgraph.runtime.native.tiles import I64, Pattern


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        manager = PassManager("jitgraph")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            typed_passes.NopythonTypeInference,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            manager.add_pass(step)
        manager.finalize()
        return [manager]


class _Library(JITCodeLibrary):
    """Keeps the module as it was lowered."""

    def add_ir_module(self, ir_module: ir.Module) -> None:
        self.lowered = ir_module


def optimised_module(source: str, symbol: str) -> llvm.ModuleRef:
    """The one function that `source` defines, under the name `symbol`.

    A function named `kernel` gets the entry that `jitgraph.runtime.pool` calls. Any other takes its integers as C does.
    """
    namespace = {**language.NAMES, **system.NAMES, "__name__": "jitgraph_kernel"}
    exec(compile(source, "<jitgraph kernel>", "exec", dont_inherit=True), namespace)
    function = next(reversed(namespace.values()))
    parameters = [_numba_type(annotation) for annotation in inspect.get_annotations(function).values()]
    with global_compiler_lock:
        module, inner, call = _lower(function, parameters)
    inner.linkage = "internal"
    inner.attributes.add("alwaysinline")
    count = 5 if function.__name__ == "kernel" else len(parameters)
    entry = ir.Function(module, ir.FunctionType(I64, [I64] * count), symbol)
    builder = ir.IRBuilder(entry.append_basic_block())
    builder.ret(call(builder, _unpack(builder, parameters) if function.__name__ == "kernel" else entry.args))
    return _optimise(module, symbol)


def object_code(source: str, symbol: str) -> bytes:
    return machine.target_machine().emit_object(optimised_module(source, symbol))


def assembly(source: str) -> str:
    return machine.target_machine().emit_assembly(optimised_module(source, "kernel"))


def _numba_type(annotation: Any) -> types.Type:
    if annotation is int:
        return types.int64
    return annotation if isinstance(annotation, ArrayType) else TileType(annotation.dtype)


def _lower(function: Any, parameters: list[types.Type]) -> tuple[ir.Module, ir.Function, Callable[..., ir.Value]]:
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.noalias = True
    flags.error_model = "numpy"
    context = cpu_target.target_context
    library = _Library(context.codegen(), "jitgraph")
    result = compiler.compile_extra(
        cpu_target.typing_context, context, function, tuple(parameters), types.int64, flags, {}, library, _Pipeline
    )
    inner = library.lowered.get_global(result.fndesc.llvm_func_name)

    def call(builder: ir.IRBuilder, arguments: list[ir.Value]) -> ir.Value:
        return context.call_conv.call_function(builder, inner, types.int64, parameters, arguments)[1]

    return library.lowered, inner, call


def _unpack(builder: ir.IRBuilder, parameters: list[types.Type]) -> list[ir.Value]:
    """A kernel's arguments, from a vector of NumPy arrays, one of numbers, scratch memory and a range of units."""
    arrays, numbers, scratch, *arguments = builder.function.args
    models = cpu_target.target_context.data_model_manager

    def word(address: ir.Value, offset: int) -> ir.Value:
        return builder.load(builder.inttoptr(builder.add(address, I64(offset)), I64.as_pointer()))

    taken = [p for p in parameters[2:] if isinstance(p, ArrayType) and not p.is_ring]
    for place, array in enumerate(taken):
        data = word(word(arrays, 8 * place), machine.ARRAY_DATA_OFFSET)
        arguments.append(builder.inttoptr(data, models[array].get_value_type()))
    for place, parameter in enumerate(parameters[2 + len(taken) :]):
        if isinstance(parameter, TileType):
            pointer_type = models[ArrayType(parameter.element)].get_value_type()
            slot = builder.inttoptr(builder.add(numbers, I64(8 * place)), pointer_type)
            arguments.append(packed(builder, load(Array(builder, slot, parameter.element), Pattern())))
        elif isinstance(parameter, ArrayType):
            ring = builder.add(scratch, word(numbers, 8 * place))
            arguments.append(builder.inttoptr(ring, models[parameter].get_value_type()))
        else:
            arguments.append(word(numbers, 8 * place))
    return arguments


def _optimise(lowered: ir.Module, symbol: str) -> llvm.ModuleRef:
    target = machine.target_machine()
    module = llvm.parse_assembly(str(lowered))
    module.triple, module.data_layout = target.triple, str(target.target_data)
    for value in (*module.functions, *module.global_variables):
        if value.name != symbol and not value.is_declaration:
            value.linkage = llvm.Linkage.internal
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False  # the source is in vectors already
    options.loop_unrolling = options.loop_interleaving = False
    passes = llvm.create_pass_builder(target, options)
    passes.getModulePassManager().run(module, passes)
    return module
