"""The phases that train a restorer."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from lowlight_cli.model.cells import GRAIN, first_green, to_cells, to_picture
from lowlight_cli.model.fide import Fide
from lowlight_cli.model.forward import restore, restore_cells
from lowlight_cli.model.network import Restorer
from lowlight_cli.model.smoothing import low_frequencies
from lowlight_cli.training import losses, patches, phase
from lowlight_cli.training.corpus import Corpus
from lowlight_cli.training.patches import Patches
from lowlight_cli.training.phase import Phase

USES_PER_PATCH = 6


def _held_out(corpus: Corpus) -> dict[str, list[Patches]]:
    size, count = phase.VALIDATION_BATCH, phase.VALIDATION_BATCHES
    real = {
        name: [patches.real_patches(shots, size) for _ in range(count)]
        for name, shots in corpus.paired.items()
    }
    return real | {
        "simulated": [patches.simulated_patches(corpus.clean.crops, size) for _ in range(count)]
    }


def restorer_loss(
    restorer: Restorer,
    some: Patches,
    vgg: nn.Module | None = None,
    low_frequency_target: bool = True,
) -> Tensor:
    device = some.wanted.device
    has_bfloat16 = device.type == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)
    reduced = partial(torch.autocast, device.type, torch.bfloat16, has_bfloat16, False)
    cells, ratios = to_cells(some.reflectance), first_green(some.ratio)
    with reduced():
        found = restore_cells(restorer, cells, ratios, some.noise, 1, stages=True, grain=False)
    restored = to_picture(found["restored"])
    loss = losses.restoration_loss(restored, some.wanted)
    if isinstance(restorer, Fide):  # Eq. 5's first term
        content = low_frequencies(some.wanted) if low_frequency_target else some.wanted
        loss = loss + 0.1 * losses.distance(found["content"], to_cells(content))
    if vgg is not None:
        with reduced():
            loss = loss + 0.03 * losses.perceptual_loss(vgg, restored, some.wanted)
    return loss


def restorer_phases(
    restorer: Restorer,
    corpus: Corpus,
    held_out: Corpus,
    batch: int,
    vgg: nn.Module | None = None,
    low_frequency_target: bool = True,
) -> list[Phase]:
    """With `vgg`, a short last phase adds FIDE's perceptual term."""
    parameters, device = list(restorer.parameters()), held_out.clean.crops.device
    restorer.grain.fill_(GRAIN)
    validate = phase.validator(partial(_held_out, held_out), device)

    def score(some: Patches) -> Tensor:
        restored = restore(restorer, some.reflectance, some.ratio, some.noise)["restored"]
        return losses.psnr(restored, some.wanted)

    def gradients(vgg: nn.Module | None, some: Patches) -> Sequence[Tensor]:
        loss = restorer_loss(restorer, some, vgg, low_frequency_target)
        return torch.autograd.grad(loss, parameters)

    def with_loss(name: str, share: float, rate: float, vgg: nn.Module | None) -> Phase:
        return Phase(
            name,
            share,
            rate,
            parameters,
            lambda steps: patches.mixed_patches(corpus, steps * batch),
            partial(gradients, vgg),
            partial(validate, score),
            uses=USES_PER_PATCH,
        )

    rate = 1e-3 if isinstance(restorer, Fide) else 3e-3
    if vgg is None:
        return [with_loss("restorer", 1, rate, None)]
    return [with_loss("restorer", 0.88, rate, None), with_loss("perceptual", 0.12, rate / 10, vgg)]
