"""The phases of `learn`: what each trains, on which batches, and how it is scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import torch
from torch import Tensor, nn
from torch.func import functional_call

from lowlight_cli.model.fide import Fide
from lowlight_cli.model.forward import divide, restore
from lowlight_cli.model.illumination import Decoder
from lowlight_cli.model.network import Illumination, Restorer
from lowlight_cli.model.smoothing import low_frequencies
from lowlight_cli.settings import TrainingMethod
from lowlight_cli.training import batches, losses
from lowlight_cli.training.bilevel import HeadLoss, hypergradients
from lowlight_cli.training.corpus import Corpus

VALIDATION_PICTURES = 128
STYLE_RATE = 4  # styles move this much faster than weights, so that they take up the difference


@dataclass(frozen=True)
class Phase:
    name: str
    share: float  # of its part's steps and time
    learning_rate: float
    parameters: list[nn.Parameter]
    draw: Callable[[int], Sequence[Tensor]]  # the examples for this many steps, along dimension 0
    gradients: Callable[..., Sequence[Tensor]]  # of `parameters`, on one step's examples
    validate: Callable[[], dict[str, float]]  # PSNR on each held-out source
    begin: Callable[[], object] = lambda: None  # runs once, and not again on resuming
    batch_norm: nn.Module | None = None  # the module whose running statistics this phase gathers


def scored_pixels(pairs: Tensor) -> tuple[Tensor, Tensor]:
    """The dark and the reference thumbnails, thinned."""
    dark, reference = pairs[batches.THINNED].split(3, 1)
    return dark.contiguous(), reference.contiguous()


def head_loss(illumination: Illumination, pairs: Tensor, style: Tensor | float = 0) -> HeadLoss:
    """The encoder runs once, however many heads are tried on its features."""
    features, pixels = illumination.encoder(pairs[:, :3]), scored_pixels(pairs)
    features = replace(features, summary=features.summary + style)
    names = [name for name, _ in illumination.head.named_parameters()]

    def loss(head: Sequence[Tensor]) -> Tensor:
        tone = functional_call(illumination.head, dict(zip(names, head, strict=True)), (features,))
        return losses.supervised_loss(tone, *pixels)

    return loss


def _held_out(make: Callable[[], dict[str, Sequence[Tensor]]], device: torch.device) -> Callable:
    """The same validation examples at every call, whatever the seed."""

    @cache
    def examples() -> dict[str, Sequence[Tensor]]:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(0)
            return make()

    return examples


def illumination_phases(
    illumination: Illumination, method: TrainingMethod, corpus: Corpus, held_out: Corpus, batch: int
) -> list[Phase]:
    encoder = list(illumination.encoder.parameters())
    start, head = (list(d.parameters()) for d in (illumination.initialisation, illumination.head))
    examples = _held_out(
        lambda: (
            {
                name: batches.whole_thumbnails(shots).split(3, 1)
                for name, shots in held_out.paired.items()
            }
            | {
                "simulated": batches.simulated_thumbnails(
                    held_out.clean, 4 * VALIDATION_PICTURES
                ).split(3, 1)
            }
        ),
        held_out.clean.views.device,
    )

    def validate(decoder: Decoder) -> dict[str, float]:
        scores = {}
        for name, (dark, reference) in examples().items():
            reflectance, _ = divide(dark, decoder(illumination.encoder(dark)))
            scores[name] = losses.capped_psnr(reflectance, reference).mean().item()
        return scores

    def mixed(steps: int) -> Sequence[Tensor]:
        return batches.mixed_thumbnails(corpus, steps * batch)

    # Data sets render alike photos differently. Told which one a pair is from, the head does not
    # need the encoder to recognise the pair. It is told half the time: the default head never is.
    styles = nn.Parameter(start[0].new_zeros(len(corpus.paired), illumination.config.summary))

    def styled(pairs: Tensor, origins: Tensor) -> Sequence[Tensor]:
        told = origins * (torch.rand_like(origins) < 0.5)
        loss = head_loss(illumination, pairs, STYLE_RATE * told @ styles)(start)
        return torch.autograd.grad(loss, [*encoder, *start, styles])

    def joint(pairs: Tensor, _: Tensor) -> Sequence[Tensor]:
        return torch.autograd.grad(head_loss(illumination, pairs)(start), encoder + start)

    def bilevel(scene: Tensor) -> Sequence[Tensor]:
        training, validation = (head_loss(illumination, pairs) for pairs in scene[0])
        found = hypergradients(training, validation, encoder, start)
        return [
            *found.encoder,
            *(found.initialisation if method == TrainingMethod.RBL else found.lower),
        ]

    def head_only(pairs: Tensor, _: Tensor) -> Sequence[Tensor]:
        with torch.no_grad():
            loss = head_loss(illumination, pairs)
        return torch.autograd.grad(loss(head), head)

    def scenes(steps: int) -> list[Tensor]:
        return [batches.scene_thumbnails(corpus, steps, max(2, batch // 2))]

    # Batch norm gathers its statistics in the warm-up alone. After it a batch is one scene, whose
    # statistics would hide just what tells scenes apart, and each step makes several passes.
    both, check = encoder + start, partial(validate, illumination.initialisation)
    return [
        Phase(
            "warm-up",
            0.75,
            3e-3,
            [*both, styles],
            mixed,
            styled,
            check,
            batch_norm=illumination.encoder,
        ),
        Phase("joint training", 0.13, 1e-4, both, mixed, joint, check)
        if method == TrainingMethod.NAIVE
        else Phase("bilevel training", 0.13, 1e-4, both, scenes, bilevel, check),
        Phase(
            "default head",
            0.12,
            5e-4,
            head,
            mixed,
            head_only,
            partial(validate, illumination.head),
            begin=lambda: illumination.head.load_state_dict(
                illumination.initialisation.state_dict()
            ),
        ),
    ]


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
    examples = _held_out(
        lambda: (
            {
                name: batches.real_patches(shots, VALIDATION_PICTURES)
                for name, shots in held_out.paired.items()
            }
            | {"simulated": batches.simulated_patches(held_out.clean, VALIDATION_PICTURES)}
        ),
        device,
    )

    def stages(reflectance: Tensor, ratio: Tensor) -> dict[str, Tensor]:
        return restore(restorer, reflectance, ratio, stages=True)

    def validate() -> dict[str, float]:
        return {
            name: losses.psnr(stages(reflectance, ratio)["restored"], reference).mean().item()
            for name, (reflectance, ratio, reference) in examples().items()
        }

    def gradients(
        vgg: nn.Module | None, reflectance: Tensor, ratio: Tensor, reference: Tensor
    ) -> Sequence[Tensor]:
        reduced = partial(torch.autocast, "cuda", torch.bfloat16, device.type == "cuda", False)
        with reduced():
            pictures = stages(reflectance, ratio)
        loss = losses.restoration_loss(pictures["restored"], reference)
        if isinstance(restorer, Fide):  # Eq. 5's first term
            content = low_frequencies(reference) if low_frequency_target else reference
            loss = loss + 0.3 * losses.distance(pictures["content"], content)
        if vgg is not None:
            with reduced():
                loss = loss + 0.03 * losses.perceptual_loss(vgg, pictures["restored"], reference)
        return torch.autograd.grad(loss, parameters)

    def draw(steps: int) -> Sequence[Tensor]:
        return batches.mixed_patches(corpus, steps * batch)

    rate = 1.5e-3 if isinstance(restorer, Fide) else 3e-3
    if vgg is not None:
        return [
            Phase("restorer", 0.88, rate, parameters, draw, partial(gradients, None), validate),
            Phase(
                "perceptual", 0.12, rate / 10, parameters, draw, partial(gradients, vgg), validate
            ),
        ]
    return [Phase("restorer", 1, rate, parameters, draw, partial(gradients, None), validate)]
