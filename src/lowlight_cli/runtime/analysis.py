"""Everything global about a photo, decided once: on its thumbnail, and on a few blocks."""

import math
from dataclasses import replace
from operator import call
from typing import Any, NamedTuple

import numpy as np

from lowlight_cli.model.geometry import THUMBNAIL
from lowlight_cli.model.tone import Tone
from lowlight_cli.runtime.banding import smooth_areas, with_grey_black
from lowlight_cli.runtime.engine import Engine
from lowlight_cli.runtime.flat_field import flattened, with_flat_field
from lowlight_cli.runtime.inspection import (
    data_scale,
    has_8_bit_steps,
    inside_border,
    is_graphic,
    wraps_around,
)
from lowlight_cli.runtime.noise import noise_of, noisiness, sample_blocks, subband_deviations
from lowlight_cli.runtime.pixels import as_ycc, averaged, ramp, white_level
from lowlight_cli.runtime.stripes import row_offsets
from lowlight_cli.runtime.tiles import Window
from lowlight_cli.runtime.treatment import Treatment, mix_tones, neutral_tone
from lowlight_cli.settings import Settings
from lowlight_cli.store.scenes import NO_FAULTS, CameraProfile

# Mean log gains: below the first a photo is left as it is, and from the second on fully treated.
LEAST_LOG_GAIN, FULLY_TREATED = 0.05, 0.15
UNSEEN_IN_SHADOWS = 0.18  # so much more goes unseen at full sparing, since it lifts shadows alone
FULLY_RESTORED = 0.3  # noise that is hardly amplified is hardly touched
BRIGHT_LEVELS, BACKLIT_SHARES = (92, 84), (0.16, 0.24)
SHOWS_BANDS = 0.5
DITHERS = 0.4 / 255  # noise from which there are no bands
FORCED = 0.9  # the least that `force` lifts the deepest shadows by
STOPS_AT_DOUBLE_STRENGTH = 1.3
SEAM_CELLS = 6  # over which the two ends of a 360-degree photo are brought together
CLEARLY = 0.6, 0.15  # of a reduced photo: the share of LEAST_LOG_GAIN, and a tolerance for noise


def analyse(
    pixels: np.ndarray, engine: Engine, settings: Settings, camera: CameraProfile = NO_FAULTS
) -> Treatment:
    row_noise = camera.row_noise * bool(settings.denoise)
    framed, found = _Framed.of(pixels, row_noise), dict[str, Any]()

    def measure_light() -> None:
        found["light"] = _light(framed, engine, settings, camera)

    def measure_the_rest() -> None:
        blocks = sample_blocks(framed.inside)
        levels = subband_deviations(blocks)
        found["rest"] = engine.regions(framed.whole, framed.scale), blocks, levels
        found["noise"] = noise_of(blocks, levels)

    engine.cores.spread(call, (measure_light, measure_the_rest), 2)
    (tone, need), (grid, blocks, levels) = found["light"], found["rest"]
    for_light, amplified = ramp(need, LEAST_LOG_GAIN, FULLY_TREATED), ramp(need, 0, FULLY_RESTORED)
    for_noise = 0.0
    if settings.denoise and amplified < 1:
        for_noise = 1 if settings.force else noisiness(blocks, levels)
    blend = max(for_light, for_noise)
    if not blend or (not settings.force and is_graphic(pixels)):
        blend = 0
    elif for_light < blend:  # the noise is removed in full, and the light changes no more for it
        tone = mix_tones(neutral_tone(tone.contrast.size), tone, for_light / blend)

    noise = tone.scale.item() * found["noise"][None]
    denoise = settings.denoise * max(amplified, for_noise / (blend or 1))
    smooth = None
    if blend and settings.denoise and need > SHOWS_BANDS and has_8_bit_steps(pixels):
        smooth = _smooth_map(pixels, framed.whole, tone, noise[0, 1], need, settings)
    blend *= min(1, settings.strength)
    grid = _joined(grid) if framed.wraps_around else grid
    return Treatment(
        tone, grid, noise, denoise=denoise, blend=blend, smooth=smooth, row_noise=row_noise
    )


def _smooth_map(
    pixels: np.ndarray,
    thumbnail: np.ndarray,
    tone: Tone[np.ndarray],
    noise: float,
    need: float,
    settings: Settings,
) -> np.ndarray | None:
    """What rounding to 8 bits would show at this gain: see `runtime.banding`."""
    smooth = with_grey_black(
        smooth_areas(pixels) if noise < DITHERS else None, thumbnail, tone.black
    )
    if smooth is not None:
        smooth[:, 3:] *= min(1, settings.denoise) * ramp(need, SHOWS_BANDS, 2 * SHOWS_BANDS)
    return smooth


def clearly_needs_nothing(
    halved: np.ndarray, engine: Engine, settings: Settings, camera: CameraProfile = NO_FAULTS
) -> bool:
    """Whether a photo at half its size shows that `analyse` would leave it alone."""
    framed, (share, tolerance) = _Framed.of(halved), CLEARLY
    if settings.force or _light(framed, engine, settings, camera)[1] > share * LEAST_LOG_GAIN:
        return False
    blocks = sample_blocks(framed.inside, reduced=2)
    return not (settings.denoise and noisiness(blocks, subband_deviations(blocks), tolerance))


def _thumbnail(pixels: np.ndarray, row_noise: float) -> np.ndarray:
    """Without a camera's stripes, which would pass for detail and for a lower black."""
    thumbnail = averaged(pixels, THUMBNAIL)
    if not row_noise:
        return thumbnail
    offsets = row_offsets(pixels, row_noise) / white_level(pixels.dtype)
    stripes = averaged(np.tile(0.5 + offsets[:, None, None], 3), THUMBNAIL) - 0.5
    return (thumbnail - stripes).clip(0, 1)


class _Framed(NamedTuple):
    """A photo with its border found."""

    shape: tuple[int, ...]
    whole: np.ndarray  # a thumbnail
    window: Window | None  # within the border
    inside: np.ndarray  # the pixels there
    thumbnail: np.ndarray  # of those
    scale: float
    wraps_around: bool

    @classmethod
    def of(cls, pixels: np.ndarray, row_noise: float = 0) -> _Framed:
        whole = _thumbnail(pixels, row_noise)
        window = inside_border(pixels.shape, whole)
        inside = pixels[window] if window else pixels
        thumbnail = _thumbnail(inside, row_noise) if window else whole
        scale = data_scale(inside, thumbnail)
        return cls(pixels.shape, whole, window, inside, thumbnail, scale, wraps_around(pixels))


def _light(
    photo: _Framed, engine: Engine, settings: Settings, camera: CameraProfile
) -> tuple[Tone[np.ndarray], float]:
    """A photo's tone, and the log gain that it amounts to."""
    if settings.keep_exposure:
        return neutral_tone(), 0
    thumbnail = photo.thumbnail
    if np.abs(thumbnail[:, 0] - thumbnail[:, 1]).max() < 1e-6:  # grey stays grey
        camera = replace(camera, cast=NO_FAULTS.cast)
    tone = engine.expose(flattened(thumbnail, camera), photo.scale)
    if photo.window:
        tone = tone._replace(gain=_placed(tone.gain, photo.window, photo.shape))
    if photo.wraps_around:
        tone = tone._replace(gain=_joined(tone.gain))
    tone = tone._replace(gain=tone.gain ** _has_shadows_to_lift(thumbnail, tone))
    return _as_asked(with_flat_field(tone, camera), settings)


def _has_shadows_to_lift(thumbnail: np.ndarray, tone: Tone[np.ndarray]) -> float:
    """From 0 to 1. A bright photo whose light is spared has them if it is backlit.

    What is pure black, such as a backdrop, holds nothing to lift.
    """
    luma = 255 * as_ycc(thumbnail)[0]
    backlit = ramp(float(np.mean((luma > 1) & (luma < 40))), *BACKLIT_SHARES)
    return max(backlit, ramp(luma.mean(), *BRIGHT_LEVELS), ramp(tone.sparing.item(), 0.4, 0.2))


def _as_asked(tone: Tone[np.ndarray], settings: Settings) -> tuple[Tone[np.ndarray], float]:
    """The network's tone under the user's settings, and the log gain that it amounts to."""
    need = float(np.log(tone.gain).mean())
    if settings.force and need < FORCED:
        tone, need = _forced(tone, FORCED - need), FORCED
    # More strength adds light in proportion to how much the photo needed.
    stops = STOPS_AT_DOUBLE_STRENGTH * max(0, settings.strength - 1) * (1 - math.exp(-2 * need))
    need += math.log(tone.scale.item()) - UNSEEN_IN_SHADOWS * tone.sparing.item()
    return tone._replace(gain=tone.gain * 2**stops), need


def _forced(tone: Tone[np.ndarray], more: float) -> Tone[np.ndarray]:
    """With `more` log gain, which goes to the shadows alone."""
    share = more / FORCED
    return tone._replace(
        gain=tone.gain * math.exp(more),
        sparing=tone.sparing + share * (1 - tone.sparing),
        edge_aware=tone.edge_aware + share * (1 - tone.edge_aware),
    )


def _placed(cells: np.ndarray, window: Window, shape: tuple[int, ...]) -> np.ndarray:
    """A map of a window as one of the whole frame."""
    count = cells.shape[-1]
    for axis, span, size in zip((-2, -1), window, shape, strict=False):
        positions = (np.arange(count) + 0.5) * size / count
        nearest = (positions - span.start) * count / (span.stop - span.start)
        cells = cells.take(nearest.astype(int), axis, mode="clip")
    return cells


def _joined(cells: np.ndarray) -> np.ndarray:
    """A map whose first and last columns are the same."""
    half_step = (cells[..., -1:] - cells[..., :1]) / 2
    fading = (1 - np.arange(cells.shape[-1], dtype=cells.dtype) / SEAM_CELLS).clip(0)
    return cells + half_step * (fading - fading[::-1])
