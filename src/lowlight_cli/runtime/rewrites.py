"""Changes to a graph, before OpenVINO compiles it, that leave its results as they are."""

import numpy as np

from lowlight_cli.runtime.openvino_import import operations, ov


def fill_in(output: ov.Output, value: np.ndarray) -> None:
    """Make it a constant. So becomes a product with a scalar 0, and what only that needed goes."""
    if value.shape == () and value == 0:
        for user in [it.get_node() for it in output.get_target_inputs()]:
            if user.get_type_name() == "Multiply":
                fill_in(user.output(0), value)
    output.replace(operations.constant(value).output(0))


def keep_planes_apart(model: ov.Model) -> None:
    """Arithmetic on one plane would fuse with that on three, and be done three times.

    Dropping an axis of 1 between them prevents that, and costs nothing.
    """
    for node in model.get_ordered_ops():
        plane, shape = node.output(0), list(node.output(0).shape)
        if shape[:2] != [1, 1] or shape[-1] == 1 or node.get_output_size() > 1:
            continue
        if users := [it for it in plane.get_target_inputs() if _has_three(it.get_node(), shape)]:
            squeezed = operations.squeeze(plane, 0)
            for user in users:
                user.replace_source_output(squeezed.output(0))


def _has_three(node: ov.Node, plane: list[int]) -> bool:
    is_arithmetic = node.get_type_name() in ("Add", "Subtract", "Multiply", "Divide")
    return is_arithmetic and list(node.output(0).shape) == [1, 3, *plane[2:]]
