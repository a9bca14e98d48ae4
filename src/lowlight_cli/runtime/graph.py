"""One exported graph, compiled by OpenVINO with its weights filled in."""

import io
import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, LifoQueue

import numpy as np

from lowlight_cli.runtime import graph_cache, rewrites
from lowlight_cli.runtime.openvino_import import ov
from lowlight_cli.store.container import checksum

GRAPHS = Path(__file__).with_name("graphs")

MOST_COMPILING = 16
_SETTINGS = {
    "NUM_STREAMS": 0,
    "INFERENCE_NUM_THREADS": 1,
    "ENABLE_CPU_PINNING": False,
    # Only where a graph asks for 16 bits: throughout, they would band a picture's gradients.
    "INFERENCE_PRECISION_HINT": "f32",
}

_core = ov.Core()
# A fork waits for all compiling to end: the child would inherit OpenVINO's locks, held for ever.
_compiling = threading.Semaphore(MOST_COMPILING)
_forking = threading.Lock()  # two forks at once would each hold some of the permits


def _before_fork() -> None:
    _forking.acquire()
    for _ in range(MOST_COMPILING):
        _compiling.acquire()


def _after_fork_in_parent() -> None:
    _compiling.release(MOST_COMPILING)
    _forking.release()


def _after_fork_in_child() -> None:
    global _compiling, _forking
    _compiling, _forking = threading.Semaphore(MOST_COMPILING), threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )


class Run:
    """A compiled graph with its buffers, for one thread at a time. Tensors go by their names."""

    def __init__(self, model: ov.CompiledModel, inputs: list[str], outputs: list[str]) -> None:
        self._request, self._inputs = model.create_infer_request(), inputs
        tensors = *self._request.input_tensors, *self._request.output_tensors
        self.buffers = {name: it.data for name, it in zip(inputs + outputs, tensors, strict=True)}

    def __call__(self, **inputs: np.ndarray | float) -> dict[str, np.ndarray]:
        """Run on these inputs, and on what the buffers hold of the rest. Returns the buffers."""
        for name, value in inputs.items():
            self.buffers[name][...] = value
        self._request.infer(share_outputs=True)
        return self.buffers

    def share(self, name: str, array: np.ndarray) -> None:
        """Make an array the buffer of an input."""
        self.buffers[name] = array
        tensor = ov.Tensor(array, shared_memory=True)
        self._request.set_input_tensor(self._inputs.index(name), tensor)


@dataclass
class Graph:
    """Runs in the calling thread. Threads take turns, until waiting has cost what a copy would.

    OpenVINO's own threads are not used, since they do not survive a fork.
    """

    name: str
    constants: Mapping[str, np.ndarray]
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    types: Mapping[str, np.dtype] = field(default_factory=dict)  # of what is not float32
    fused: bool = True  # on small tensors, fusing arithmetic gains nothing and is slow to load

    def __post_init__(self) -> None:
        self._idle = LifoQueue[Run | Future[Run]]()
        self._patience = 0.0  # seconds that threads may yet wait, before one loads a copy
        self._settings = _SETTINGS | ({} if self.fused else {"SNIPPETS_MODE": "DISABLE"})

    def prepare(self, pool: Executor) -> None:
        """Load it ahead of need."""
        self._idle.put(pool.submit(self._load))

    @contextmanager
    def borrowed(self) -> Iterator[Run]:
        start = time.perf_counter()
        try:
            idle = self._idle.get(timeout=max(0, self._patience))
            self._patience -= time.perf_counter() - start
        except Empty:
            idle = self._load()
        run = idle.result() if isinstance(idle, Future) else idle
        try:
            yield run
        finally:
            self._idle.put(run)

    def _load(self) -> Run:
        start, source = time.thread_time(), (GRAPHS / f"{self.name}.onnx").read_bytes()
        with _compiling:
            description = str([self.shapes, self.types, self._settings, _platform()])
            key = self.name, source, checksum(dict(self.constants), description)
            if kept := graph_cache.read(key):
                names, blob = kept
                run = Run(_core.import_model(io.BytesIO(blob), "CPU", self._settings), *names)
            else:
                model, inputs, outputs = self._compiled(source)
                graph_cache.write(key, [inputs, outputs], model.export_model().getvalue())
                run = Run(model, inputs, outputs)
        self._patience = time.thread_time() - start
        return run

    def _compiled(self, source: bytes) -> tuple[ov.CompiledModel, list[str], list[str]]:
        """With the names of its inputs and outputs."""
        model = _core.read_model(source)
        for parameter in model.get_parameters():
            if (value := self.constants.get(parameter.friendly_name)) is not None:
                rewrites.fill_in(parameter.output(0), value)
                model.remove_parameter(parameter)
        model.reshape(self.shapes)
        if self.fused:
            rewrites.keep_planes_apart(model)
        steps = ov.preprocess.PrePostProcessor(model)
        # Taken now: compiling renames a port whose neighbouring operation it drops.
        inputs = [port.any_name for port in model.inputs]
        outputs = [port.any_name for port in model.outputs]
        for name, dtype in self.types.items():
            port = steps.input(name) if name in inputs else steps.output(name)
            port.tensor().set_element_type(ov.Type(dtype))
        return _core.compile_model(steps.build(), "CPU", self._settings), inputs, outputs


def _platform() -> str:
    properties = "FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"
    return str([ov.__version__, *(_core.get_property("CPU", it) for it in properties)])
