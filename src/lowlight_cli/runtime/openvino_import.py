"""OpenVINO, imported without its model converter, which sends usage data to Intel as it loads."""

import sys

__all__ = ["operations", "ov"]

_CONVERTER = "openvino.tools.ovc"
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402
import openvino.opset13 as operations  # noqa: E402

if sys.modules[_CONVERTER] is None:
    del sys.modules[_CONVERTER]
