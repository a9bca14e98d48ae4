"""The enhancer, loaded in the background while the first photos are decoded."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from lowlight_cli.enhancer import Enhancer


class Model:
    """Loads at the first photo worth reading, so that a refusal does not wait for it."""

    def __init__(self, make_enhancer: Callable[[], "Enhancer"]) -> None:
        self._make_enhancer = make_enhancer
        self._lock = threading.Lock()
        self._loading: Future[Enhancer] | None = None

    def start_loading(self) -> "Future[Enhancer]":
        with self._lock:
            if self._loading is None:
                loader = ThreadPoolExecutor(1, "lowlight-load")
                self._loading = loader.submit(self._make_enhancer)
                loader.shutdown(wait=False)
            return self._loading

    @property
    def enhancer(self) -> "Enhancer":
        return self.start_loading().result()

    def notices(self) -> list[str]:
        """The enhancer's messages so far. This raises whatever kept it from loading."""
        return list(self.enhancer.notices) if self._loading and self._loading.done() else []

    def wait(self) -> None:
        """Let a load that has begun finish."""
        if self._loading:
            self._loading.result()

    @cached_property
    def layer_names(self) -> list[str]:
        """They depend on the mode, and tell what would be written before any photo is read."""
        return list(self.enhancer.layers(np.full((16, 16, 3), 16, np.uint8)))
