import pytest
import torch
from torch import nn

from lowlight_cli.model.geometry import THUMBNAIL
from lowlight_cli.model.network import Model
from lowlight_cli.training.bilevel import hypergradients
from lowlight_cli.training.illumination import head_loss
from lowlight_cli.training.thumbnails import Pairs

STEP = 0.05


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


@pytest.fixture(scope="module")
def found_and_exact():
    """On the real networks and loss, in float64."""
    torch.manual_seed(0)
    illumination = Model(encoder_widths=(4, 4, 4, 4, 4)).illumination.double().eval()
    encoder, head = (list(part.parameters()) for part in (illumination.encoder, illumination.head))
    for parameter in head:
        nn.init.normal_(parameter, std=0.1)
    illumination.head.whole.weight.data[-4:] *= 0.2  # the shares stay within their bounds,
    illumination.head.whole.bias.data[-4:] = 0.4  # beyond which the gradient is a guide, not exact
    pairs = torch.rand(2, 2, 6, THUMBNAIL, THUMBNAIL, dtype=torch.float64)
    pairs[:, :, :3] = 0.02 + 0.1 * pairs[:, :, 3:]

    training, validation = (
        head_loss(illumination, Pairs.of(*batch.split(3, 1))) for batch in pairs
    )
    found = hypergradients(training, validation, encoder, head, STEP, radius=1e-7)

    training, validation = (
        head_loss(illumination, Pairs.of(*batch.split(3, 1))) for batch in pairs
    )
    inner = torch.autograd.grad(training(head), head, create_graph=True)

    def through(steps):
        loss = validation([v - STEP * step for v, step in zip(head, steps, strict=True)])
        gradients = torch.autograd.grad(loss, encoder + head, retain_graph=True)
        return {"encoder": gradients[: len(encoder)], "initialisation": gradients[len(encoder) :]}

    return found, through(inner), through([step.detach() for step in inner]), inner


@pytest.mark.parametrize("level", ["encoder", "initialisation"])
def test_hypergradients_match_exact_autograd(found_and_exact, level):
    found, exact, first_order, _ = found_and_exact
    second_order_term = (flat(exact[level]) - flat(first_order[level])).norm()
    assert second_order_term > 1e-3 * flat(exact[level]).norm()
    assert (flat(getattr(found, level)) - flat(exact[level])).norm() < 1e-4 * second_order_term


def test_the_lower_level_follows_the_training_loss(found_and_exact):
    found, _, _, inner = found_and_exact
    assert torch.allclose(flat(found.lower), flat(inner))
