import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from lowlight_cli.training.soap import LARGEST_STEP, Soap

shapes = st.lists(st.integers(1, 5), max_size=4)


def test_it_crosses_a_slanted_valley_that_adam_crawls_along():
    torch.manual_seed(0)
    axes = torch.linalg.qr(torch.randn(12, 12)).Q
    inputs = torch.randn(200, 12) * torch.logspace(0, -1.5, 12) @ axes
    wanted = torch.randn(12, 6) / 4
    ours, theirs = (nn.Parameter(torch.zeros_like(wanted)) for _ in range(2))
    soap, adam = Soap([ours]), torch.optim.Adam([theirs])
    for step in range(1, 301):
        adam.zero_grad()
        batch = inputs[torch.randint(len(inputs), (16,))]
        sum((batch @ (weight - wanted)).square().mean() for weight in (ours, theirs)).backward()
        adam.param_groups[0]["lr"] = soap.rate.fill_(0.02 * (1 - step / 301)).item()
        adam.step()
        soap.step([ours.grad])
        soap.update_eigenbasis(step)
        ours.grad = None
    assert (ours - wanted).norm() < 0.7 * (theirs - wanted).norm()


@given(shapes, st.integers(-12, 3), st.integers(0, 2**31))
def test_a_step_is_bounded_whatever_the_shape_and_the_gradient(shape, magnitude, seed):
    torch.manual_seed(seed)
    weight = nn.Parameter(torch.zeros(shape))
    soap = Soap([weight])
    soap.rate.fill_(0.01)
    for step, size in enumerate([0, 10.0**magnitude, 0, 1, 10.0**magnitude], 1):
        before = weight.detach().clone()
        soap.step([size * torch.randn(shape)])
        soap.update_eigenbasis(step)
        assert (weight - before).square().mean().sqrt() <= 0.0101 * LARGEST_STEP
    assert weight.count_nonzero() > 0


@given(shapes, st.integers(0, 2**31))
def test_weights_of_one_shape_move_as_each_would_alone(shape, seed):
    torch.manual_seed(seed)
    together, alone = ([nn.Parameter(torch.ones(shape)) for _ in range(3)] for _ in range(2))
    optimisers = [(Soap(together), slice(3))]
    optimisers += [(Soap([it]), slice(n, n + 1)) for n, it in enumerate(alone)]
    for step in range(1, 41):
        gradients = [10.0**-n * torch.randn(shape) for n in range(3)]
        for soap, own in optimisers:
            soap.rate.fill_(0.01)
            soap.step(gradients[own])
            if step == 32:  # by when the axes are well defined
                soap.update_eigenbasis(step)
    assert torch.allclose(torch.stack(together), torch.stack(alone), atol=1e-3)
