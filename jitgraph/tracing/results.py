"""What a traced function returned, as the code that builds it again from a run's outputs."""

from __future__ import annotations

import collections
import types
from typing import Any

import numpy as np

from jitgraph.ir import Node
from jitgraph.tracing import views
from jitgraph.tracing.context import abandon
from jitgraph.tracing.guards import as_tuple
from jitgraph.tracing.seal import Seal
from jitgraph.tracing.seal.objects import Local
from jitgraph.tracing.seal.proxy import Proxy, class_of, handler_of
from jitgraph.tracing.tracer import Buffer, Tracer, lift
from jitgraph.tracing.values import is_named_tuple, is_value


def _instance(kind: type, attributes: dict[str, Any]) -> Any:
    instance: Any = object.__new__(kind)
    for name, value in attributes.items():
        object.__setattr__(instance, name, value)
    return instance


class Results:
    """`lines` build the returned value from the variables `r0, r1, ...`, which hold the values of `outputs`.

    What came from outside goes back as the same object, and arrays that share memory in NumPy share it here.
    """

    def __init__(self, seal: Seal, returned: Any) -> None:
        self.outputs: list[Node] = []
        self._seal, self._guards = seal, seal.guards
        self._names: dict[int, str] = {}
        self._views: dict[Buffer, list[tuple[Tracer, str]]] = collections.defaultdict(list)
        self._containers: list[str] = []
        name = self._name(returned)
        arrays = [line for buffer, members in self._views.items() for line in self._arrays(buffer, members)]
        self.lines = [*arrays, *self._containers, f"return {name}"]

    def _name(self, value: Any) -> str:
        if is_value(value):
            return self._guards.constant(value)
        if id(value) in self._seal.trace.exposed:
            value = lift(value)
        if id(value) in self._seal.origins:
            return self._seal.origins[id(value)][1]
        if id(value) not in self._names:
            name = self._guards.variable()
            if type(value) is np.ndarray and value.flags.owndata:
                array = lift(value)
                self._views[array.buffer].append((array, name))
            elif issubclass(type(value), Tracer):
                self._views[value.buffer].append((value, name))
            else:
                expression = self._container(value)
                self._containers.append(f"{name} = {expression}")
            self._names[id(value)] = name
        return self._names[id(value)]

    def _container(self, value: Any) -> str:
        kind, constant = type(value), self._guards.constant
        if kind in (tuple, list, set) or is_named_tuple(kind):
            if kind is not tuple and is_value(items := tuple(value)):
                listed = constant(items)
            else:
                listed = as_tuple([self._name(item) for item in value])
            return listed if kind is tuple else f"{constant(getattr(kind, '_make', kind))}({listed})"
        if kind in (dict, collections.OrderedDict):
            pairs = ", ".join(f"{self._name(key)}: {self._name(item)}" for key, item in value.items())
            return f"{{{pairs}}}" if kind is dict else f"{constant(kind)}({{{pairs}}})"
        if kind is types.SimpleNamespace:
            return f"{constant(kind)}(**{self._container(vars(value))})"
        if kind is Proxy and isinstance(local := handler_of(value), Local):
            return f"{constant(_instance)}({constant(local.kind)}, {self._container(local.own)})"
        abandon(f"it returns a {class_of(value).__name__}")

    def _output(self, node: Node) -> str:
        self.outputs.append(node)
        return f"r{len(self.outputs) - 1}"

    def _arrays(self, buffer: Buffer, members: list[tuple[Tracer, str]]) -> list[str]:
        inputs, replay = self._seal.arrays, self._guards.constant(views.replay)
        others = [other for other in buffer.aliases or () if other is not buffer]
        if buffer.viewer and (origin := buffer.viewer.source.buffer.origin) in inputs:
            function, source, positions = buffer.viewer
            viewed = f"{replay}({inputs[origin][1]}, {self._guards.constant(source.steps)})"
            base = self._guards.constant(function) + as_tuple([viewed, *map(self._output, positions)])
        elif any(other in self._views or other.origin in inputs for other in others):
            abandon("it returns an array that may or may not be a view of another")
        elif buffer.origin in inputs:
            base = inputs[buffer.origin][1]
        elif len(members) > 1:
            base = self._output(buffer.node)
        else:
            ((array, name),) = members
            return [f"{name} = {self._output(array.node)}{'[()]' * array.is_scalar}"]
        return [
            f"{name} = {replay}({base}, {self._guards.constant(array.steps)})"
            if array.steps or buffer.origin
            else f"{name} = {base}"
            for array, name in members
        ]
