"""The few directions in which a handful of photos can safely move a head.

The decoder's last global layer maps a context to exposure, black, colour and contrast. Its free
weights would memorise ten photos. So each output may only shift for all photos, shift for photos
like the scene's, or change with how bright the head makes them. No reference is needed to find
these directions, so they leak nothing into validation.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.adaptation.examples import Examples
from lowlight_cli.adaptation.look import describe
from lowlight_cli.model.illumination import Decoder

RIDGE = 0.02
OTHERS = 0.3  # how much it matters that the anchors stay put


def observe(head: Decoder, examples: Examples) -> tuple[Tensor, Tensor]:
    """Each example's context, and the exposure of its result."""
    contexts: list[Tensor] = []
    with head.whole.register_forward_pre_hook(lambda _, given: contexts.append(given[0])):
        exposures = describe(examples.rendered(head))[:, 0]
    return contexts[0], exposures


def regress(context: Tensor, wanted: Tensor, others: Tensor) -> Tensor:
    """For each column of `wanted`, the weights and bias that give it, and 0 on `others`."""
    centre = context.mean(0)
    inside, outside = (F.pad(part - centre, (0, 1), value=1) for part in (context, others))
    normal = inside.T @ inside / len(inside) + OTHERS * outside.T @ outside / len(outside)
    normal += torch.diag(F.pad(torch.full_like(centre, RIDGE), (0, 1)))
    rows = torch.linalg.solve(normal, inside.T @ wanted / len(inside)).T
    rows[:, -1] -= rows[:, :-1] @ centre
    return rows


@torch.no_grad()
def safe_directions(head: Decoder, own: Examples, anchors: Sequence[Examples]) -> Tensor:
    """Three rows, each a change of one output's weights and, last, its bias."""
    context, exposures = observe(head, own)
    others = torch.cat([observe(head, each)[0] for each in anchors])
    wanted = torch.stack([torch.ones_like(exposures), exposures - exposures.mean()], 1)
    rows = regress(context, wanted, others)
    return torch.cat([F.pad(torch.zeros_like(context[:1]), (0, 1), value=1), rows])
