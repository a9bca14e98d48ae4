"""The phases that train the illumination network: warm-up, bilevel training, the default head."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.func import functional_call

from lowlight_cli.model.illumination import Decoder
from lowlight_cli.model.network import Illumination
from lowlight_cli.model.tone import Tone
from lowlight_cli.settings import TrainingMethod
from lowlight_cli.training import losses, phase, thumbnails
from lowlight_cli.training.bilevel import HeadLoss, hypergradients
from lowlight_cli.training.corpus import Corpus
from lowlight_cli.training.phase import Phase, joined, map_tensors
from lowlight_cli.training.thumbnails import Mixed, Pairs, Start

STYLED = 0.4  # the share of real pairs whose data set the head is told in the warm-up
STYLE_RATE = 4  # styles move this much faster than weights, so that they take up the difference
TWINS = 0.5  # the share of a batch that is also seen with a distractor
STEADINESS, GUIDANCE = 0.25, 0.06  # the weights of those terms


def head_loss(illumination: Illumination, pairs: Pairs) -> HeadLoss:
    """The encoder runs once, however many heads are tried on its features."""
    features, pixels = illumination.encoder(pairs.measured), pairs.pixels
    names = [name for name, _ in illumination.head.named_parameters()]

    def loss(head: Sequence[Tensor]) -> Tensor:
        tone = functional_call(illumination.head, dict(zip(names, head, strict=True)), (features,))
        return losses.supervised_loss(tone, pixels.rendered(tone), pixels.dark, pixels.wanted)

    return loss


def _mixed_loss(illumination: Illumination, head: Decoder, batch: Mixed, styles: Tensor) -> Tensor:
    """The supervised loss, and the steadiness of the tone between the first few and their twins."""
    targets, count = batch.targets, len(batch.styles)
    measured, pixels = targets.pairs
    first = map_tensors(lambda tensor: tensor[: round(TWINS * count)], batch)
    features = illumination.encoder(joined([measured, first.twins]))
    offsets = STYLE_RATE * torch.cat([batch.styles, first.styles]) @ styles
    tones: Tone[Tensor] = head(features._replace(summary=features.summary + offsets))
    plain = first.targets.pairs.pixels
    twins = plain._replace(dark=plain.dark * first.twins_exposure)
    results, of_twins = joined([pixels, twins]).rendered(tones).tensor_split([count])
    unsteady = losses.unsteadiness(of_twins, results[: len(of_twins)], first.twins_exposure)

    tone = map_tensors(lambda tensor: tensor[:count], tones)
    fitted = losses.supervised_loss(tone, results, pixels.dark, pixels.wanted, targets.weights)
    # These two act on fine detail and small lit areas, of which a thumbnail shows little.
    guidance_error = (tone.sparing - targets.sparing).abs() + (
        tone.edge_aware - targets.edge_aware
    ).abs()
    return fitted + GUIDANCE * (targets.guided * guidance_error).mean() + STEADINESS * unsteady


def _held_out(corpus: Corpus) -> dict[str, list[Pairs]]:
    size = 4 * phase.VALIDATION_BATCH
    real = {
        name: [
            thumbnails.real_pairs(some) for some in thumbnails.whole_thumbnails(shots).split(size)
        ]
        for name, shots in corpus.paired.items()
    }
    simulated = [thumbnails.simulated_pairs(corpus, size) for _ in range(phase.VALIDATION_BATCHES)]
    return real | {"simulated": simulated}


def illumination_phases(
    illumination: Illumination,
    method: TrainingMethod,
    corpus: Corpus,
    held_out: Corpus,
    batch: int,
    kept: float | None,
) -> list[Phase]:
    """`kept` is None for a network that starts from nothing: see `Start`."""
    before = Start(copy.deepcopy(illumination), kept) if kept else None
    illumination.ignores_lamps.fill_(1)
    encoder = list(illumination.encoder.parameters())
    start, default = illumination.initialisation, illumination.head
    both = [*encoder, *start.parameters()]
    # Data sets render alike photos differently. Told which one a pair is from, the head does not
    # need the encoder to recognise the pair. The default head is never told.
    styles = nn.Parameter(encoder[0].new_zeros(len(corpus.paired), illumination.config.summary))
    validate = phase.validator(partial(_held_out, held_out), styles.device)

    def scores(head: Decoder) -> dict[str, float]:
        def score(pairs: Pairs) -> Tensor:
            result = pairs.pixels.rendered(head(illumination.encoder(pairs.measured)))
            return losses.capped_psnr(result, pairs.pixels.wanted)

        return validate(score)

    def on_all_scenes(
        name: str,
        share: float,
        rate: float,
        head: Decoder,
        trained: list[nn.Parameter],
        styled: float = 0,
    ) -> Phase:
        return Phase(
            name,
            share,
            rate,
            trained,
            lambda steps: thumbnails.mixed_pairs(corpus, steps * batch, styled, before),
            lambda some: torch.autograd.grad(
                _mixed_loss(illumination, head, some, styles), trained
            ),
            partial(scores, head),
        )

    size = max(2, batch // 2)

    def scenes(steps: int) -> Pairs:
        return joined([thumbnails.scene_pairs(corpus, size) for _ in range(steps)])

    def bilevel(scene: Pairs) -> Sequence[Tensor]:
        training = head_loss(illumination, map_tensors(lambda tensor: tensor[:size], scene))
        validation = head_loss(illumination, map_tensors(lambda tensor: tensor[size:], scene))
        found = hypergradients(training, validation, encoder, both[len(encoder) :])
        is_reinforced = method == TrainingMethod.RBL
        return [*found.encoder, *(found.initialisation if is_reinforced else found.lower)]

    rate = 1e-3 if kept is not None else 3e-3
    warm_up = on_all_scenes("warm-up", 0.8, rate, start, [*both, styles], STYLED)
    last = on_all_scenes("default head", 0.15, 4e-4, default, [*default.parameters()])
    if method == TrainingMethod.NAIVE:
        second = on_all_scenes("joint training", 0.05, 3e-5, start, both)
    else:
        check = partial(scores, start)
        second = Phase("bilevel training", 0.05, 3e-5, both, scenes, bilevel, check, shuffled=False)
    return [
        # Batch norm gathers its statistics in the warm-up alone. After it a batch is one scene,
        # whose statistics would hide just what tells scenes apart.
        replace(warm_up, batch_norm=illumination.encoder),
        # The default head branches off here: the other goes on toward the scenes' own references.
        replace(second, begin=lambda: default.load_state_dict(start.state_dict())),
        last,
    ]
