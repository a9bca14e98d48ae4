"""The enhancer, loaded in the background while the first photos are decoded."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from lowlight_cli.settings import Settings

if TYPE_CHECKING:
    from lowlight_cli.enhancer import Enhancer


class LazyEnhancer:
    """Loads at the first photo worth reading, so that a refusal does not wait for it."""

    def __init__(self, settings: Settings, device: str) -> None:
        self.settings, self._device = settings, device
        self._lock = threading.Lock()
        self._loading: Future[Enhancer] | None = None

    def _load(self, device: str) -> Enhancer:
        from lowlight_cli.enhancer import Enhancer

        return Enhancer(**vars(self.settings), device=device)

    def for_other_machines(self) -> Enhancer:
        """One to pickle. This machine need not have its device."""
        return self._load("cpu").on_device(self._device)

    def start_loading(self) -> Future[Enhancer]:
        with self._lock:
            if self._loading is None:
                loader = ThreadPoolExecutor(1, "lowlight-load")
                self._loading = loader.submit(self._load, self._device)
                loader.shutdown(wait=False)
            return self._loading

    def get(self) -> Enhancer:
        return self.start_loading().result()

    def notices(self) -> list[str]:
        """The enhancer's messages so far. This raises whatever kept it from loading."""
        return list(self.get().notices) if self._loading and self._loading.done() else []

    def raise_if_failed(self) -> None:
        if self._loading and self._loading.done():
            self._loading.result()

    def wait(self) -> None:
        """Let a load that has begun finish."""
        if self._loading:
            self._loading.result()
