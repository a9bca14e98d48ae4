import math

import huggingface_hub
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from lowlight_cli.errors import WeightsError
from lowlight_cli.metrics.lpips import Lpips
from lowlight_cli.metrics.vgg import VggFeatures, load_vgg


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    network = VggFeatures()
    for layer in network.features:
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)  # so that the last block still sees detail
    return network


@pytest.fixture
def pictures():
    return np.random.default_rng(0).integers(0, 256, (2, 17, 301, 3), np.uint8)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 2, 1, 3)])
def test_tiles_give_the_distance_of_the_whole_picture(network, pictures, axes):
    whole = Lpips(network)(*pictures.transpose(axes))
    assert whole > 0
    assert Lpips(network, tile=144)(*pictures.transpose(axes)) == pytest.approx(whole, rel=1e-5)


def test_equal_pictures_are_at_no_distance_and_tiny_ones_have_none(network, pictures):
    assert Lpips(network)(pictures[0], pictures[0]) == pytest.approx(0, abs=1e-9)
    assert math.isnan(Lpips(network)(*pictures[:, :15]))


def test_fewer_blocks_load_the_start_of_the_same_network(network, tmp_path, monkeypatch):
    file = tmp_path / "model.safetensors"
    save_file(
        {**VggFeatures(3).state_dict(), **network.features[:9].state_dict(prefix="features.")}, file
    )

    def pinned(*_, revision):
        assert len(revision) == 40
        return str(file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", pinned)
    batch = torch.rand(1, 3, 16, 16, requires_grad=True)
    features = load_vgg(2)(batch)
    assert [tuple(each.shape) for each in features] == [(1, 64, 16, 16), (1, 128, 8, 8)]
    torch.testing.assert_close(features, network(batch)[:2])
    sum(each.sum() for each in features).backward()
    assert batch.grad.any()


def test_a_failed_download_is_explained(monkeypatch):
    def offline(*_, **__):
        raise huggingface_hub.errors.LocalEntryNotFoundError("no connection")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(WeightsError, match=r"could not download VGG-16.*no connection"):
        load_vgg(1)
