"""One exported graph, compiled by OpenVINO with its weights filled in."""

import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

# On import, OpenVINO's model converter sends usage data to Intel. It is not needed: keep it out.
_CONVERTER = "openvino.tools.ovc"
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402
import openvino.opset13 as operations  # noqa: E402

if sys.modules[_CONVERTER] is None:
    del sys.modules[_CONVERTER]

GRAPHS = Path(__file__).with_name("graphs")

_core = ov.Core()


class Graph:
    """Up to `workers` threads run it at once, each on one core and with buffers of its own."""

    def __init__(
        self,
        name: str,
        workers: int,
        constants: Mapping[str, np.ndarray],
        shapes: Mapping[str, Sequence[int]] | None = None,
        takes: np.dtype | None = None,
        gives: np.dtype | None = None,
    ) -> None:
        """`takes` and `gives` are the types of its first input and output, if not float32."""
        model = _core.read_model((GRAPHS / f"{name}.onnx").read_bytes())
        for parameter in model.get_parameters():
            if (value := constants.get(parameter.friendly_name)) is not None:
                parameter.output(0).replace(operations.constant(value).output(0))
                model.remove_parameter(parameter)
        model.reshape(shapes or {})
        steps = ov.preprocess.PrePostProcessor(model)
        for port, dtype in ((steps.input(0), takes), (steps.output(0), gives)):
            if dtype is not None:
                port.tensor().set_element_type(ov.Type(dtype))
        settings = {
            "NUM_STREAMS": workers,
            "INFERENCE_NUM_THREADS": workers,
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_PRECISION_HINT": "f32",  # 16 bits would band a dark photo's gradients
        }
        self._model = _core.compile_model(steps.build(), "CPU", settings)
        self._own = threading.local()

    def __call__(self, *inputs: np.ndarray, into: np.ndarray | None = None) -> Sequence[np.ndarray]:
        """The outputs, valid until this thread's next call. The first may be written `into`."""
        if not hasattr(self._own, "request"):
            self._own.request = self._model.create_infer_request()
        if into is not None:
            self._own.request.set_output_tensor(0, ov.Tensor(into, shared_memory=True))
        return tuple(self._own.request.infer(inputs, True, True).values())
