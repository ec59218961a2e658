"""How each library runs a workload. A contestant takes the workload and its arguments, and returns a function of
no arguments whose result converts to a NumPy array, or None if the library cannot do that job."""

import functools
import sys

import numpy as np

import jitgraph
from benchmarks import by_hand


def compiled(workload, arguments):
    return functools.partial(jitgraph.function(workload.fn, strict=True), *arguments)


def interpreter(workload, arguments):
    return functools.partial(jitgraph.function(workload.fn, backend="interpreter", strict=True), *arguments)


def numpy(workload, arguments):
    return functools.partial(workload.fn, *arguments)


def jax(workload, arguments):
    """The same source with `np` bound to `jax.numpy`, and the inputs placed beforehand."""
    import jax

    jax.config.update("jax_enable_x64", True)
    modules = [module for name, module in sys.modules.items() if name.endswith("workloads")]
    placed = [jax.device_put(argument) for argument in arguments]
    function = jax.jit(workload.fn)
    try:
        for module in modules:
            module.np = jax.numpy
        function(*placed)
    finally:
        for module in modules:
            module.np = np
    return lambda: function(*placed).block_until_ready()


def torch(workload, arguments):
    """Dynamo breaks its graph at `np.pad` and at reversed slices, so it gets the same operations in PyTorch's names."""
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    from benchmarks.torch_graph import translated

    tensors = [torch.from_numpy(argument) for argument in arguments]
    torch._dynamo.reset()
    function = torch.compile(make_fx(translated(workload.fn, arguments))(*tensors), fullgraph=True, dynamic=False)
    return functools.partial(function, *tensors)


def _written_for(library):
    def contestant(workload, arguments):
        job = by_hand.JOBS[library].get(workload.fn.__name__)
        return job and functools.partial(job, __import__(library), *arguments)

    return contestant


def copy(workload, arguments):
    """The floor: moving as many bytes as the inputs and the result hold, on one thread, with nothing allocated."""
    size = (sum(argument.nbytes for argument in arguments) + workload.fn(*arguments).nbytes) // 2
    return functools.partial(np.copyto, np.ones(size, np.uint8), np.ones(size, np.uint8))


CONTESTANTS = {
    "jitgraph": compiled,
    "jax": jax,
    "torch": torch,
    "opencv": _written_for("cv2"),
    "numexpr": _written_for("numexpr"),
    "numpy": numpy,
    "interpreter": interpreter,
    "copy": copy,
}
