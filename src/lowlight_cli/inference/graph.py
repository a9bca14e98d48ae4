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

    @property
    def _request(self) -> ov.InferRequest:
        if not hasattr(self._own, "request"):
            self._own.request = self._model.create_infer_request()
        return self._own.request

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """The outputs, valid until this thread's next call."""
        return list(self._request.infer(inputs, share_inputs=True, share_outputs=True).values())

    def buffers(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """This thread's inputs and outputs, for `run`: in a loop, that is quicker than a call."""
        ports = self._request.input_tensors, self._request.output_tensors
        inputs, outputs = ([tensor.data for tensor in tensors] for tensors in ports)
        return inputs, outputs

    def run(self) -> None:
        self._request.infer(share_outputs=True)
