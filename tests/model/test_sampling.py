import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from lowlight_cli.model.sampling import Positions


@given(st.integers(0, 2**31), st.integers(1, 3), st.integers(2, 6), st.integers(2, 6))
def test_maps_are_read_as_grid_sample_reads_them(seed, count, levels, side):
    torch.manual_seed(seed)
    planes, at = torch.rand(count, levels, side, side), Positions(torch.rand(5), torch.rand(7))
    level = (levels - 1) * torch.rand(count, 1, 5, 7)
    shares = torch.broadcast_tensors(at.columns, at.rows[:, None], (level + 0.5) / levels)
    points, settings = 2 * torch.stack(shares, -1) - 1, ("bilinear", "border", False)
    flat = F.grid_sample(planes, points[:, 0, ..., :2], *settings)
    deep = F.grid_sample(planes[:, None], points, *settings)[:, 0]
    assert torch.allclose(at.sample(planes), flat, atol=1e-5)
    assert torch.allclose(at.sample_volume(planes, level), deep, atol=1e-5)
