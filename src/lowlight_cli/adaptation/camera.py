"""What a folder reveals of its camera and one frame cannot: black level, shadow cast and noise."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.model.measurements import MAX_BLACK
from lowlight_cli.model.pictures import luma
from lowlight_cli.simulation.camera import Camera
from lowlight_cli.simulation.random import BatchRandom

LEVEL = 1 / 255
ORDINARY_BLACK = 2.5 * LEVEL  # the default head expects a neutral floor up to this
VISIBLE_CAST = 1.5 * LEVEL
UNSEEN_HAZE = 0.05  # of the photos' mean: ordinary shadows are about this far from black
MARGIN = 1.5  # levels: how far from black the darkest thing of a few locations may be
THUMBNAIL_AVERAGING = 7  # a thumbnail's pixel is the mean of some 50 of the photo's


@dataclass(frozen=True)
class CameraFaults:
    black: Tensor  # 1, 3, 1, 1; where the channels differ, the shadows have a cast
    noise: float  # the standard deviation in flat shadows


def measure_noise(patches: Tensor) -> float:
    """Averages of 8 x 8 pixels stand for the picture, so that blotchy noise counts too."""
    smooth = F.interpolate(F.avg_pool2d(patches, 8), scale_factor=8, mode="bilinear")
    return (patches - smooth).std((1, 2, 3)).median().item()


def measure_black(photos: Tensor, locations: Tensor) -> Tensor:
    """The colour that no photo gets darker than.

    It subtracts less when the darkest area may just be a dark object. That allowance has the colour
    of the light, so a green or sodium-lit scene's darkest corner does not pass for a cast.
    """
    cells = F.adaptive_avg_pool2d(photos, 64)[:, :, 5:-5, 5:-5]  # banners and borders are drawn on
    order = luma(cells).flatten(2).argsort(stable=True)
    ordered = cells.flatten(2).gather(2, order.expand(-1, 3, -1))[..., None]
    count = ordered.shape[2]
    floors, shadows, lower_half = (
        ordered[:, :, : count // share].mean(2, keepdim=True) for share in (200, 10, 2)
    )
    levels = luma(floors)
    by_location = torch.stack(
        [levels[locations == location].min() for location in locations.unique()]
    )
    lowest, darkest = levels.flatten().min(0)

    # A true black is a plateau: other locations reach it too, or a good part of one photo does.
    doubt = 2 * (luma(shadows)[darkest] - lowest)
    spread = by_location.quantile(0.5) - lowest
    if len(by_location) > 1:
        doubt = doubt.minimum(2 * spread / len(by_location))
    haze = UNSEEN_HAZE * (luma(cells).mean((1, 2, 3)).median() - lowest)
    # Taking off too much crushes shadows, while the head itself removes a little that is left.
    margin = haze.clamp(min=LEVEL * min(MARGIN, 10 / len(by_location)))
    light = lower_half - floors + 0.1 * LEVEL
    guesses = floors - (levels - lowest + doubt + margin) * light / luma(light)
    weights = ((lowest - levels) / (LEVEL + spread)).softmax(0)
    black = (weights * guesses).sum(0, keepdim=True).minimum(floors.amin(0, keepdim=True))
    return _worth_taking_off(black.clamp(min=0), haze)


def _worth_taking_off(black: Tensor, haze: Tensor) -> Tensor:
    if luma(black) > MAX_BLACK:  # haze or a lit wall: nothing in the folder is black
        return torch.zeros_like(black)
    if black.max() < 3 * haze:  # in photos this light, the guess errs by more than the head does
        return torch.zeros_like(black)
    if black.max() >= ORDINARY_BLACK:
        return black
    cast = black - black.min()
    return cast if cast.max() >= VISIBLE_CAST else torch.zeros_like(black)


def rephotograph(exact: Tensor, measured: CameraFaults) -> tuple[Tensor, Tensor]:
    """Thumbnails at other exposures: as the measured camera takes them, and free of its faults."""
    random = BatchRandom.like(exact)
    camera = replace(Camera.draw(random), black=measured.black)
    exact = camera.respond(camera.linearise(exact) * random.log_uniform(0.5, 2)).clamp(0, 1)
    grain = measured.noise / THUMBNAIL_AVERAGING * torch.randn_like(exact[:, :1])
    return (exact + camera.black + grain).clamp(0, 1), exact
