"""Averaging each frame with those before it, along optical flow, as a Kalman filter does.

What differs from the aligned past by more than noise does is taken from the new frame alone, so
nothing that moves leaves a ghost.
"""

import cv2
import numpy as np

from lowlight_cli.video.planes import Planes

FLOW_PIXELS = 160_000  # that the flow is found on, at most
CELL = 4  # pixels a side, that share a weight
LEAST_GAIN = 0.25  # of the new frame
QUIET_SHARE = 0.3  # of the cells, whose differences are taken for noise alone
# Times the quiet cells' difference, in detail and in brightness: what is beyond is motion.
MARGINS = 1.6, 8.0
LARGEST_STEP = 2.5  # deviations, that the past may pull a single pixel by
LEAST_NOISE = 64  # a quarter of an 8-bit level
SMALLEST_SIDE = 32


def _reduced(plane: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)


def _warped(plane: np.ndarray, flow: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    size = plane.shape[1], plane.shape[0]
    shifts = cv2.resize(cv2.transform(flow, np.diag(size).astype(float)), size)
    flags = method | cv2.WARP_RELATIVE_MAP
    return cv2.remap(plane, shifts, None, flags, borderMode=cv2.BORDER_REPLICATE)


class Merger:
    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(0)
        self._flow.setPatchSize(12)
        self._flow.setPatchStride(8)
        self._past: Planes | None = None
        self._variance = np.ones((1, 1), np.float32)  # of the past's cells, over a frame's
        self._noise = np.inf  # the variance of the difference that noise alone makes

    def forget(self) -> None:
        self._past, self._noise = None, np.inf

    def add(self, frame: Planes) -> Planes:
        """The frame with less noise."""
        height, width = frame.luma.shape
        if self._past is None or min(height, width) < SMALLEST_SIDE:
            self._past = frame
            self._variance = np.ones((max(1, height // CELL), max(1, width // CELL)), np.float32)
            return frame
        flow = self._flow_to_past(frame.luma, self._past.luma)
        # Linear interpolation would blur the luma a little more with each frame.
        past = Planes(
            _warped(self._past.luma, flow, cv2.INTER_CUBIC), _warped(self._past.chroma, flow)
        )
        difference = cv2.subtract(past.luma, frame.luma, dtype=cv2.CV_32F)
        variance, deviation = self._doubt(difference, _warped(self._variance, flow))
        gain = np.maximum(variance / (variance + 1), LEAST_GAIN)
        self._variance = (1 - gain) ** 2 * np.minimum(variance, 1e3) + gain**2
        limit = LARGEST_STEP * deviation
        step = cv2.multiply(
            difference.clip(-limit, limit, out=difference), cv2.resize(1 - gain, (width, height))
        )
        kept = cv2.resize(1 - gain, frame.chroma.shape[1::-1])
        chroma = cv2.subtract(past.chroma, frame.chroma, dtype=cv2.CV_32F).clip(-limit, limit)
        self._past = Planes(
            cv2.add(frame.luma, step, dtype=cv2.CV_16U),
            cv2.add(frame.chroma, cv2.multiply(chroma, cv2.merge([kept, kept])), dtype=cv2.CV_16U),
        )
        return self._past

    def _flow_to_past(self, now: np.ndarray, past: np.ndarray) -> np.ndarray:
        """As fractions of the width and the height."""
        reduction = max(1, int(np.ceil(np.sqrt(now.size / FLOW_PIXELS))))
        size = now.shape[1] // reduction, now.shape[0] // reduction
        small = [
            _reduced(it[: size[1] * reduction, : size[0] * reduction], size) for it in (now, past)
        ]
        # DIS takes 8 bits, so they go to the range that the shadows lie in.
        low, middle = np.percentile(small[0][::4, ::4], (1, 60))
        lifted = [it.astype(np.float32).clip(low) - np.float32(low) for it in small]
        first, second = (
            cv2.convertScaleAbs(it / (it + 2 * float(middle - low) + 512), alpha=255)
            for it in lifted
        )
        flow = self._flow.calc(first, second, None)  # type: ignore[call-overload]
        return cv2.transform(flow, np.diag(np.divide(1, size)))

    def _doubt(self, difference: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, float]:
        """The past's variance with what motion has added, and the deviation of mere noise."""
        size = variance.shape[1], variance.shape[0]
        whole = difference[: size[1] * CELL, : size[0] * CELL]
        shift = cv2.blur(_reduced(whole, size), (3, 3))
        in_detail = cv2.blur(_reduced(cv2.multiply(whole, whole), size), (3, 3)) - np.square(shift)
        in_brightness = cv2.blur(np.square(shift), (3, 3))
        # Noise grows slowly, and is fine. What is sudden or coarse everywhere is a new picture.
        noise = min(_quiet(in_detail) + LEAST_NOISE**2, 2 * self._noise)
        self._noise = noise if self._noise == np.inf else max(noise, 0.9 * self._noise)
        coarse_noise = min(_quiet(in_brightness) + (LEAST_NOISE / 4) ** 2, noise / 8)
        for squares, usual, margin in zip(
            (in_detail, in_brightness), (noise, coarse_noise), MARGINS, strict=True
        ):
            variance = variance + (squares / (margin * usual) - 1).clip(0) * 2
        return cv2.dilate(variance, np.ones((3, 3), np.uint8)), noise**0.5


def _quiet(squares: np.ndarray) -> float:
    return max(0, float(np.quantile(squares[::4, ::4], QUIET_SHARE)))
