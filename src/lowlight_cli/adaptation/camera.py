"""What a folder reveals of its camera and one frame cannot: black level, fall-off and casts."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lowlight_cli.adaptation.locations import location_means, views_of
from lowlight_cli.model.measurements import MAX_BLACK
from lowlight_cli.model.pictures import is_grey, luma, ramp
from lowlight_cli.runtime.flat_field import squared_radius
from lowlight_cli.store.scenes import CameraProfile

LEVEL = 1 / 255
ORDINARY_BLACK = 2.5 * LEVEL  # the default head expects a neutral floor up to this
VISIBLE_CAST = 1.5 * LEVEL
UNSEEN_HAZE = 0.05  # of the photos' mean: ordinary shadows are about this far from black
MARGIN = 1.5  # levels: how far from black the darkest thing of a few locations may be
ORDINARY_FALLOFF, MOST_FALLOFF, INFRARED_SHARE = 0.04, 1.1, 0.3
ORDINARY_CAST = 0.05
FEWEST_VIEWS, ENOUGH_VIEWS = 4, 6
AGREEING = 0.2  # the most that the slopes of fewer than enough views may deviate
SHARED_BY_SUBJECTS = 0.12  # of their variance: people put what is bright in the middle
SIGNIFICANT = 2.0, 3.2  # standard deviations, from a fault that is left to one that is taken off
VISIBLE_ROW_NOISE = 0.4  # levels
GREEN = torch.tensor([-0.5, 1, -0.5])
AWAY_FROM_GREEN = torch.tensor([-0.587, 0.413, -0.587])  # which keeps luma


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
    allowance = 2 * (luma(shadows)[darkest] - lowest)
    spread = by_location.quantile(0.5) - lowest
    if len(by_location) > 1:
        allowance = allowance.minimum(2 * spread / len(by_location))
    haze = UNSEEN_HAZE * (luma(cells).mean((1, 2, 3)).median() - lowest)
    # Taking off too much crushes shadows, while the head itself removes a little that is left.
    margin = haze.clamp(min=LEVEL * min(MARGIN, 10 / len(by_location)))
    light = lower_half - floors + 0.1 * LEVEL
    guesses = floors - (levels - lowest + allowance + margin) * light / luma(light)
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


def _beyond_chance(values: Tensor, ordinary: float, spread: float) -> Tensor:
    """The median over views, if it is more than their subjects and an ordinary camera explain.

    `spread` is how much views usually differ. Where they differ more, they also share more, and
    that much is left.
    """
    typical = values.quantile(0.5)
    variance = ((values - values.mean()).square().sum() + 2 * spread**2) / (len(values) + 1)
    standard_error = (ordinary**2 + variance * (SHARED_BY_SUBJECTS + 1 / len(values))).sqrt()
    shared = (SHARED_BY_SUBJECTS * (variance - spread**2).clamp(min=0)).sqrt()
    own = typical - typical.clamp(-shared, shared)
    return own * ramp(typical.abs() / standard_error, *SIGNIFICANT)


def radial_slopes(photos: Tensor) -> Tensor:
    """For each photo, the log of its centre's brightness over its corners', by its plain areas.

    Edges go either way and are large. A lens adds a little to every step outward.
    """
    side = 64
    cells = F.adaptive_avg_pool2d(luma(photos), side)[:, 0]
    logs, radius = (cells + LEVEL).log(), torch.from_numpy(squared_radius(side))
    inner = (..., slice(3, -3), slice(3, -3))  # banners and borders are drawn on

    def steps(plane: Tensor) -> Tensor:
        return torch.cat([plane[inner].diff(dim=axis).flatten(-2) for axis in (-2, -1)], -1)

    losses = torch.linspace(-0.6, 0.85, 59)
    lenses = steps((1 - losses[:, None, None] * radius).log())
    costs = torch.stack([((steps(it) - lenses).square() + 0.02**2).log().mean(1) for it in logs])
    return -(1 - losses[costs.argmin(1)]).log()


def measure_profile(photos: Tensor, locations: Tensor, row_noise: Tensor | None) -> CameraProfile:
    """Of photos without their black level."""
    slopes = radial_slopes(photos)
    by_view = location_means(slopes, views_of(photos))
    falloff = _beyond_chance(by_view, ORDINARY_FALLOFF, 0.25)
    if len(by_view) < FEWEST_VIEWS or (len(by_view) < ENOUGH_VIEWS and by_view.std() > AGREEING):
        falloff = 0 * falloff
    if is_grey(photos).all():
        # An infrared camera lights its view itself, so much of the fall-off is its lamp's.
        falloff = falloff.maximum(INFRARED_SHARE * slopes.median())
    # Lamps and daylight range from orange to blue. Green or magenta everywhere is the camera's.
    means = (photos.mean((2, 3)) + LEVEL).log()
    green = _beyond_chance(location_means(means @ GREEN, locations), ORDINARY_CAST, 0.1)
    green = green * (len(locations.unique()) >= FEWEST_VIEWS)
    stripes = 0 if row_noise is None else row_noise.median().item() / LEVEL
    return CameraProfile(
        round(falloff.clamp(0, MOST_FALLOFF).item(), 2),
        round(stripes, 2) if stripes >= VISIBLE_ROW_NOISE else 0,
        tuple(round(it, 3) + 0.0 for it in (green.clamp(-0.5, 0.5) * AWAY_FROM_GREEN).tolist()),
    )
