"""A treatment for each frame, from a few analysed ones around it.

Keyframes count by how near they are in time and how alike in light. So the treatment glides while
the light does, and changes at once at a cut or when a lamp is switched on.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from lowlight_cli.model.tone import TO_YCC
from lowlight_cli.runtime.treatment import Treatment

KEY_SECONDS = 0.3
REACH = 1.0  # seconds
MOST_FLICKER = 0.003  # of the mean; a larger change is the scene's own
MOST_AHEAD, FEWEST_AHEAD = 48 << 20, 15  # bytes, and frames
NEW_LIGHT, SAME_LIGHT = 0.15, 0.2  # distances: from which a frame is analysed; the weights' width


class Timed(Protocol):
    @property
    def seconds(self) -> float: ...
    @property
    def bytes_held(self) -> int: ...
    @property
    def thumbnail(self) -> np.ndarray:
        """Its brightness, from 0 to 1."""


class _Key(NamedTuple):
    seconds: float
    light: np.ndarray
    treatment: Treatment


class Steadied[TimedFrame: Timed](NamedTuple):
    frame: TimedFrame
    treatment: Treatment
    following: list[TimedFrame]


def _light(frame: Timed) -> np.ndarray:
    return np.log(
        cv2.resize(frame.thumbnail, (16, 16), interpolation=cv2.INTER_AREA).ravel() + 0.02
    )


def _distance(light: np.ndarray, other: np.ndarray) -> float:
    """Mostly of the levels, whatever their place, since a pan is no change of light."""
    return float(
        np.abs(np.sort(light) - np.sort(other)).mean() + 0.25 * np.abs(light - other).mean()
    )


def keyframes[TimedFrame: Timed](
    frames: Iterable[TimedFrame],
) -> Iterator[tuple[TimedFrame, np.ndarray, bool]]:
    """Each frame, its light, and whether it is one to analyse."""
    last: tuple[float, np.ndarray] | None = None
    for frame in frames:
        light = _light(frame)
        is_key = (
            not last
            or frame.seconds >= last[0] + KEY_SECONDS
            or _distance(light, last[1]) > NEW_LIGHT
        )
        last = (frame.seconds, light) if is_key else last
        yield frame, light, is_key


def _mixed(keys: Iterable[_Key], seconds: float, light: np.ndarray, ahead: float) -> Treatment:
    mixed, total = None, 0.0
    for key in keys:
        away = (key.seconds - seconds) / (ahead if key.seconds > seconds else REACH)
        likeness = np.exp(-((_distance(light, key.light) / SAME_LIGHT) ** 4))
        if abs(away) < 1 and (weight := float((1 - away**2) ** 2 * likeness)) > 1e-6:
            total += weight
            mixed = key.treatment if mixed is None else mixed.mix(key.treatment, weight / total)
    assert mixed is not None  # the last keyframe is near, in time and in light
    return mixed


def steadied[TimedFrame: Timed](
    frames: Iterable[TimedFrame], analyse: Callable[[TimedFrame], Treatment]
) -> Iterator[Steadied[TimedFrame]]:
    waiting, keys = deque[tuple[TimedFrame, np.ndarray]](), deque[_Key]()

    def first(ahead: float) -> Steadied[TimedFrame]:
        frame, light = waiting.popleft()
        while keys[0].seconds < frame.seconds - REACH:
            keys.popleft()
        treatment = _mixed(keys, frame.seconds, light, ahead)
        return Steadied(frame, treatment, [each for each, _ in waiting])

    for frame, light, is_key in keyframes(frames):
        waiting.append((frame, light))
        if is_key:  # a map of bands belongs to its own frame alone
            keys.append(_Key(frame.seconds, light, replace(analyse(frame), smooth=None)))
        while (span := frame.seconds - waiting[0][0].seconds) >= REACH or (
            len(waiting) > max(FEWEST_AHEAD, MOST_AHEAD // frame.bytes_held)
        ):
            yield first(min(REACH, span + 1e-6))
    while waiting:
        yield first(REACH)


class FlickerFilter:
    """Evens out the slight changes in mean that noise makes, through the curve and the restorer."""

    def __init__(self) -> None:
        self._level, self._trend = 0.0, 0.0

    def evened(self, pixels: np.ndarray) -> np.ndarray:
        """In place."""
        level = np.log(np.dot(cv2.mean(pixels)[:3], TO_YCC[0]) + 1)
        surprise = level - self._level - self._trend
        correction = -np.clip(0.7 * surprise, -MOST_FLICKER, MOST_FLICKER)
        self._trend = self._trend + 0.05 * surprise if abs(surprise) < 4 * MOST_FLICKER else 0
        self._level = level + correction
        return cv2.addWeighted(pixels, np.exp(correction), pixels, 0, 0, dst=pixels)
