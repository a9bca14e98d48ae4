"""Keeping a fixed camera's background steady while animals and people pass through the frame.

A bright visitor changes a frame's statistics, and with them the whole frame's tone. The frames of
a burst show which changes must not matter, and simulated visitors show more of them.
"""

import copy
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.adaptation.directions import observe, regress
from lowlight_cli.adaptation.examples import (
    Examples,
    anchors,
    default_rendering,
    encode,
    joined,
)
from lowlight_cli.adaptation.locations import folds
from lowlight_cli.model.illumination import Decoder
from lowlight_cli.model.network import Illumination
from lowlight_cli.model.pictures import luma, pixel_centres
from lowlight_cli.simulation.random import BatchRandom
from lowlight_cli.training.batches import THINNED

STILL_SHARE = 0.65  # of the light in two frames of one burst lies in cells that agree
VISITORS, ANCHORS = 192, 32
VISITOR_WEIGHT, OTHER_WEIGHT = 0.15, 0.01  # beside the real frames' 1
RIDGE = 1e-3
LOCAL_SHARES = (1, 0.5, 0.25, 0)  # of the gain map's unevenness, which follows a visitor too
INVISIBLE = 0.15 / 255  # on average; the worst frame is several times as far off


@dataclass(frozen=True)
class _Frames:
    examples: Examples  # each frame's features, with its burst's empty background as the picture
    burst: Tensor
    source: Tensor  # the photo that each is, or was made from
    real: Tensor

    def typical(self, values: Tensor) -> Tensor:
        """For each frame, the median of `values` over its burst's real frames."""
        numbers = self.burst.unique()
        medians = [values[self.real & (self.burst == n)].quantile(0.5, 0) for n in numbers]
        return torch.stack(medians)[self.burst]


def find_bursts(exact: Tensor) -> list[Tensor]:
    """Groups of frames with the same background in the same light."""
    cells = luma(F.adaptive_avg_pool2d(exact, 32))[..., 3:-3, 3:-3].flatten(1)
    waiting, bursts = torch.arange(len(cells)), []
    while len(waiting):
        light = cells[waiting] + cells[waiting[0]] + 1e-6
        agreeing = light * ((cells[waiting] - cells[waiting[0]]).abs() < 0.025 * light + 0.1 / 255)
        joins = agreeing.sum(1) >= STILL_SHARE * light.sum(1)
        bursts.append(waiting[joins])
        waiting = waiting[~joins]
    return [burst for burst in bursts if len(burst) > 1]


def _with_visitors(frames: Tensor) -> Tensor:
    random, visited = BatchRandom(len(frames), frames.device), frames
    places = pixel_centres(frames.shape[-1], frames)
    for _ in range(2):
        rows, columns = (
            ((places - random.uniform(0.15, 0.85)) / random.log_uniform(0.02, 0.14)).square()
            for _ in range(2)
        )
        body = torch.sigmoid(8 * (1 - rows.mT - columns))
        visited = torch.lerp(visited, random.uniform(0.05, 1).sqrt().expand_as(frames), body)
    return visited


def _frames(adapted: Illumination, photos: Tensor, bursts: list[Tensor]) -> _Frames:
    parts, total = [], sum(map(len, bursts))
    for number, burst in enumerate(bursts):
        copies = burst.repeat(max(1, VISITORS // total))
        pictures = torch.cat([photos[burst], _with_visitors(photos[copies])])
        background = photos[burst].quantile(0.5, 0)[THINNED].expand(len(pictures), -1, -1, -1)
        features = encode(adapted, adapted.camera_black, pictures, pictures).features
        source, real = torch.cat([burst, copies]), torch.arange(len(pictures)) < len(burst)
        examples = Examples(features, background, background)
        parts.append((examples, torch.full_like(source, number), source, real))
    all_examples, *others = zip(*parts, strict=True)
    return _Frames(joined(all_examples), *map(torch.cat, others))


def _backgrounds(head: Decoder, frames: _Frames, change: Tensor | float = 0) -> Tensor:
    """The background's luma in each frame's tone, with `change` added to the global outputs."""
    with head.whole.register_forward_hook(lambda _, __, outputs: outputs + change):
        return luma(frames.examples.rendered(head)).flatten(1).clamp(0.01, 0.99)


def _flicker(backgrounds: Tensor, frames: _Frames) -> float:
    """How far the real frames' backgrounds are from their burst's typical one, on average."""
    return float((backgrounds - frames.typical(backgrounds))[frames.real].abs().mean())


def _steadied(
    head: Decoder, frames: _Frames, others: Tensor, local: float
) -> tuple[float, Decoder]:
    """The head with this share of its local gain, and its global outputs regressed to each burst's.

    The flicker that comes with it is measured on frames that the regression did not see.
    """
    head = copy.deepcopy(head)
    head.get_parameter(f"blocks.{len(head.blocks) - 1}.weight").mul_(local)
    context = observe(head, frames.examples)[0]
    wanted = frames.typical(head.whole(context)) - head.whole(context)
    level = frames.typical(_backgrounds(head, frames)).mean(1).logit()
    for _ in range(3):  # the exposure also follows the frame's mean, which a visitor changes
        wanted[:, 0] += (level - _backgrounds(head, frames, wanted).mean(1).logit()).clamp(-1, 1)
    weights = torch.where(frames.real, 1 / frames.real.sum(), VISITOR_WEIGHT / (~frames.real).sum())

    def solved(used: Tensor | float) -> Tensor:
        return regress(context, wanted, weights * used, others, OTHER_WEIGHT, RIDGE)

    change = torch.zeros_like(wanted)
    for held in folds(frames.source):
        change[held] = F.pad(context[held], (0, 1), value=1) @ solved(~held).T
    flicker, rows = _flicker(_backgrounds(head, frames, change), frames), solved(1)
    head.whole.weight.add_(rows[:, :-1])
    head.whole.bias.add_(rows[:, -1])
    return flicker, head


@torch.no_grad()
def steady(adapted: Illumination, photos: Tensor, base: Illumination) -> bool:
    """Change the head in place, if most photos are of bursts and held-out ones flicker less."""
    head, black = adapted.head, adapted.camera_black
    exact = (photos - black).clamp(min=0)
    bursts = find_bursts(exact)
    if 2 * sum(map(len, bursts)) <= len(photos):
        return False
    frames = _frames(adapted, photos, bursts)
    alone = photos[~torch.isin(torch.arange(len(photos)), frames.source)]
    unchanged = anchors(base, black, default_rendering(base, exact), ANCHORS)
    unchanged += [encode(base, black, alone, alone)] if len(alone) else []
    others = torch.cat([observe(head, each)[0] for each in unchanged])
    least, best = _flicker(_backgrounds(head, frames), frames), head
    for local in LOCAL_SHARES:
        if least > INVISIBLE:
            flicker, candidate = _steadied(head, frames, others, local)
            least, best = (flicker, candidate) if flicker < 0.9 * least else (least, best)
    head.load_state_dict(best.state_dict())
    return best is not head
