"""Enhancing a sequence of frames: the photos' path, with a steady treatment and merged frames."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from lowlight_cli.model.geometry import THUMBNAIL
from lowlight_cli.runtime.engine import Engine
from lowlight_cli.runtime.pixels import as_planes
from lowlight_cli.runtime.tiles import RESULT
from lowlight_cli.runtime.treatment import Treatment
from lowlight_cli.video.chroma import without_rounding
from lowlight_cli.video.merging import Merger
from lowlight_cli.video.planes import Coding, Planes
from lowlight_cli.video.steadiness import FlickerFilter, keyframes, steadied

PRIMING = 3  # later frames that a clip's first one is merged with
MOST_UNDER_WAY = 400 << 20  # bytes of frames being rendered
BYTES_A_PIXEL = 40


@dataclass(eq=False)
class Frame(ABC):
    """A subclass has the samples, and widens them only when asked."""

    seconds: float
    coding: Coding
    step: int  # of its samples, in 16 bits
    bytes_held: int

    @abstractmethod
    def planes(self) -> Planes: ...

    @abstractmethod
    def luma_sample(self) -> np.ndarray:
        """Some of the 16-bit luma, from all over the frame."""

    def to_rgb(self, planes: Planes) -> np.ndarray:
        """16 bits, as the model sees a photo."""
        return self.coding.to_rgb(planes)

    def as_photo(self) -> np.ndarray:
        """Unmerged, in 8 bits: in more, `analyse` would take it for finer data than it is."""
        return cv2.convertScaleAbs(self.to_rgb(self.planes()), alpha=1 / 257)

    @cached_property
    def thumbnail(self) -> np.ndarray:
        brightness = self.coding.brightness(self.luma_sample())
        return cv2.resize(brightness, (THUMBNAIL,) * 2, interpolation=cv2.INTER_AREA)


class FrameEnhancer(NamedTuple):
    analyse: Callable[[np.ndarray], Treatment]
    engine: Engine


def needs_work(frames: Iterable[Frame], enhancer: FrameEnhancer) -> bool:
    return any(
        is_key and enhancer.analyse(it.as_photo()).blend for it, _, is_key in keyframes(frames)
    )


def enhanced[AnyFrame: Frame](
    frames: Iterable[AnyFrame], enhancer: FrameEnhancer
) -> Generator[tuple[AnyFrame, np.ndarray, bool]]:
    """Each frame, its 16-bit RGB result, and whether anything was done to it."""
    flicker = FlickerFilter()
    with closing(_rendered(frames, enhancer)) as rendered:
        for frame, pixels, is_changed in rendered:
            yield frame, flicker.evened(pixels) if is_changed else pixels, is_changed


def _rendered[AnyFrame: Frame](
    frames: Iterable[AnyFrame], enhancer: FrameEnhancer
) -> Generator[tuple[AnyFrame, np.ndarray, bool]]:
    def render(
        frame: AnyFrame, planes: Planes, treatment: Treatment
    ) -> tuple[AnyFrame, np.ndarray, bool]:
        with enhancer.engine.cores.idle:
            planes, treatment = without_rounding(planes, frame.coding, frame.step, treatment)
            pixels = frame.to_rgb(planes)
            if treatment.blend:
                # Regions are each frame's own, or they would trail behind what moves.
                grid = enhancer.engine.regions(_thumbnail_of(pixels), treatment.tone.scale.item())
                enhancer.engine.render(pixels, replace(treatment, grid=grid), {RESULT: pixels})
        return frame, pixels, bool(treatment.blend)

    merger, is_primed, running = Merger(), False, deque[Future[tuple[AnyFrame, np.ndarray, bool]]]()
    with ThreadPoolExecutor(enhancer.engine.workers, "frame") as pool:
        for frame, treatment, following in steadied(
            frames, lambda it: enhancer.analyse(it.as_photo())
        ):
            planes = frame.planes()
            if amount := min(1, treatment.denoise) * treatment.blend:
                for later in [] if is_primed else reversed(following[:PRIMING]):
                    merger.add(later.planes())
                planes = _partly(planes, merger.add(planes), amount)
            else:
                merger.forget()
            is_primed = bool(amount)
            running.append(pool.submit(render, frame, planes, treatment))
            room = MOST_UNDER_WAY // (BYTES_A_PIXEL * planes.luma.size)
            if len(running) >= min(max(2, enhancer.engine.workers), room):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _thumbnail_of(pixels: np.ndarray) -> np.ndarray:
    step = max(1, len(pixels) // (3 * THUMBNAIL))
    small = cv2.resize(pixels[::step, ::step], (THUMBNAIL,) * 2, interpolation=cv2.INTER_AREA)
    return as_planes(small)


def _partly(own: Planes, merged: Planes, amount: float) -> Planes:
    if amount > 0.99:
        return merged
    return Planes(
        *(cv2.addWeighted(a, 1 - amount, b, amount, 0) for a, b in zip(own, merged, strict=True))
    )
