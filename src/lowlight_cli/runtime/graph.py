"""One exported graph, compiled by OpenVINO with its weights filled in."""

import io
import os
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lowlight_cli.runtime import graph_cache
from lowlight_cli.store.container import checksum

# On import, OpenVINO's model converter sends usage data to Intel. It is not needed: keep it out.
_CONVERTER = "openvino.tools.ovc"
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402
import openvino.opset13 as operations  # noqa: E402

if sys.modules[_CONVERTER] is None:
    del sys.modules[_CONVERTER]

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
        self._request, self._inputs, self._outputs = model.create_infer_request(), inputs, outputs

    def __call__(self, **inputs: np.ndarray | float) -> dict[str, np.ndarray]:
        """The outputs, valid until the next call."""
        given = [np.asarray(inputs[name]) for name in self._inputs]
        found = self._request.infer(given, share_inputs=True, share_outputs=True)
        return dict(zip(self._outputs, found.values(), strict=True))

    def buffers(self) -> dict[str, np.ndarray]:
        """The inputs and outputs of `on_buffers`: in a loop, that is quicker than a call."""
        tensors = *self._request.input_tensors, *self._request.output_tensors
        names = *self._inputs, *self._outputs
        return {name: tensor.data for name, tensor in zip(names, tensors, strict=True)}

    def on_buffers(self) -> None:
        self._request.infer(share_outputs=True)


@dataclass
class Graph:
    """Runs in the calling thread, and is compiled once for each thread that needs it at a time.

    OpenVINO's own threads are not used, since they do not survive a fork.
    """

    name: str
    constants: Mapping[str, np.ndarray]
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    types: Mapping[str, np.dtype] = field(default_factory=dict)  # of what is not float32

    def __post_init__(self) -> None:
        self._idle: list[Run] = []
        self._preparing = threading.Lock()

    def prepare(self) -> None:
        """Compile ahead of need. A thread that comes meanwhile waits, and does not compile too."""
        with self._preparing:
            if not self._idle:
                self._idle.append(self._compile())

    @contextmanager
    def borrowed(self) -> Iterator[Run]:
        with self._preparing:
            idle = self._idle.pop() if self._idle else None
        run = idle or self._compile()
        try:
            yield run
        finally:
            self._idle.append(run)

    def _compile(self) -> Run:
        source = (GRAPHS / f"{self.name}.onnx").read_bytes()
        with _compiling:
            if self.shapes:  # of which there are too many to keep
                return Run(*self._compiled(source))
            key = self.name, source, _platform(), checksum(dict(self.constants), str(self.types))
            if kept := graph_cache.read(key):
                (inputs, outputs), blob = kept
                return Run(_core.import_model(io.BytesIO(blob), "CPU", _SETTINGS), inputs, outputs)
            model, inputs, outputs = self._compiled(source)
            graph_cache.write(key, [inputs, outputs], model.export_model().getvalue())
            return Run(model, inputs, outputs)

    def _compiled(self, source: bytes) -> tuple[ov.CompiledModel, list[str], list[str]]:
        """With the names of its inputs and outputs."""
        model = _core.read_model(source)
        for parameter in model.get_parameters():
            if (value := self.constants.get(parameter.friendly_name)) is not None:
                parameter.output(0).replace(operations.constant(value).output(0))
                model.remove_parameter(parameter)
        model.reshape(self.shapes)
        steps = ov.preprocess.PrePostProcessor(model)
        # Taken now: compiling renames a port whose neighbouring operation it drops.
        inputs = [port.any_name for port in model.inputs]
        outputs = [port.any_name for port in model.outputs]
        for name, dtype in self.types.items():
            port = steps.input(name) if name in inputs else steps.output(name)
            port.tensor().set_element_type(ov.Type(dtype))
        return _core.compile_model(steps.build(), "CPU", _SETTINGS), inputs, outputs


def _platform() -> str:
    properties = "FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"
    return str([ov.__version__, _SETTINGS, *(_core.get_property("CPU", it) for it in properties)])
