"""OpenVINO, imported without its model converter, which sends usage data to Intel as it loads."""

import sys

import numpy as np

__all__ = ["operations", "ov"]

_CONVERTER = "openvino.tools.ovc"
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402
import openvino.opset13 as operations  # noqa: E402

if sys.modules[_CONVERTER] is None:
    del sys.modules[_CONVERTER]

# Its bindings fill their tables of NumPy's types on first use, and let go of the GIL meanwhile.
# Two threads that got there together would wait for each other for ever.
_ = ov.Tensor(np.zeros(1, np.float32), shared_memory=True).data
