"""A NumPy function as the same operations in PyTorch, by way of its trace, before any of jitgraph's passes."""

import torch

import jitgraph
from jitgraph.interpreter import evaluate
from jitgraph.ir import nodes, prune

RENAMED = {"power": "pow", "equal": "eq", "invert": "bitwise_not", "rint": "round", "minimum": "minimum"}
RENAMED |= {"left_shift": "bitwise_left_shift", "right_shift": "bitwise_right_shift"}
REDUCTIONS = {"add": torch.sum, "minimum": torch.amin, "maximum": torch.amax}


def torch_type(dtype):
    # PyTorch has no arithmetic on its wider unsigned types.
    return {"uint16": torch.int32, "uint32": torch.int64, "uint64": torch.int64}.get(dtype.name) or getattr(
        torch, dtype.name
    )


def translated(function, arguments):
    graph = jitgraph.function(function).trace(*arguments)
    captured = [torch.tensor(array) for array in list(graph.inputs.values())[len(arguments) :]]

    def run(*tensors):
        values = dict(zip(graph.inputs, [*tensors, *captured], strict=True))
        for node in prune(graph.outputs, skip=graph.inputs):
            values[node] = operation(node, *[values[operand] for operand in node.operands])
        return values[graph.outputs[0]].contiguous()

    return run


def operation(node, *operands):
    x = operands[0] if operands else None
    match node:
        case nodes.Full():
            return torch.full(node.shape, node.value.item(), dtype=torch_type(node.dtype))
        case nodes.Constant():
            return torch.tensor(evaluate(node).copy()).to(torch_type(node.dtype))
        case nodes.Iota():
            return torch.arange(node.size)
        case nodes.Map(op="power", operands=(_, nodes.Full() as exponent)):
            return x ** exponent.value.item()
        case nodes.Map(op="cbrt"):
            return x.sign() * x.abs() ** (1 / 3)
        case nodes.Map(op=op):
            return getattr(torch, RENAMED.get(op, op))(*operands)
        case nodes.Cast():
            return x.to(torch_type(node.dtype))
        case nodes.Slice():
            for axis, (start, step, count) in enumerate(zip(node.starts, node.steps, node.shape)):
                low, high = sorted((start, start + step * (count - 1)))
                x = x[(slice(None),) * axis + (slice(low, high + 1, abs(step)),)]
                x = x.flip(axis) if step < 0 else x
            return x
        case nodes.Transpose(axes=axes):
            return x.permute(axes)
        case nodes.Reshape():
            return x.reshape(node.shape)
        case nodes.Broadcast():
            return x.expand(node.shape)
        case nodes.Window(axis=axis):
            return x.unfold(axis, node.shape[-1], 1)
        case nodes.Pad(mode="constant", operands=(_, fill)):
            widths = (0, 0) * (x.ndim - 1 - node.axis) + (node.before, node.after)
            return torch.nn.functional.pad(x, widths, value=fill.value.item())
        case nodes.Pad(axis=axis, mode=mode):
            length = x.shape[axis]
            index = torch.arange(-node.before, length + node.after)
            index = {"edge": index.clamp(0, length - 1), "wrap": index % length}.get(
                mode, length - 1 - (length - 1 - index.abs()).abs()
            )
            return torch.ops.aten._unsafe_index(x, [None] * axis + [index])
        case nodes.Concat(axis=axis):
            return torch.cat(operands, axis)
        case nodes.Gather():
            return x[tuple(index.long() for index in operands[1:])]
        case nodes.Reduce(op="argmin" | "argmax" as op, axes=(axis,)):
            return getattr(torch, op)(x, axis, keepdim=True)
        case nodes.Reduce(op=op, axes=axes):
            return REDUCTIONS[op](x, axes, keepdim=True).to(x.dtype)
        case nodes.Matmul():
            return x @ operands[1]
    raise NotImplementedError(node)
