"""The features of VGG-16 (Simonyan and Zisserman, 2015), for LPIPS and for perceptual losses."""

import torch
from safetensors import safe_open
from torch import nn

from lowlight_cli.errors import WeightsError

_REPOSITORY = "timm/vgg16.tv_in1k"
_REVISION = "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"
_BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # width, convolutions


class VggFeatures(nn.Module):
    """Maps NCHW RGB from 0 to 1 to [relu1_2, relu2_2, relu3_3, relu4_3, relu5_3][:blocks]."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, blocks: int = 5) -> None:
        super().__init__()
        if not 1 <= blocks <= len(_BLOCKS):
            raise ValueError(f"VGG-16 has 1 to {len(_BLOCKS)} blocks, not {blocks}")
        layers: list[nn.Module] = []
        self.block_ends = []
        channels = 3
        for width, convolutions in _BLOCKS[:blocks]:
            if layers:
                layers.append(nn.MaxPool2d(2))
            for _ in range(convolutions):
                layers += [nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True)]
                channels = width
            self.block_ends.append(len(layers) - 1)
        self.features = nn.Sequential(*layers)  # named and numbered as in the published file
        imagenet = {"mean": (0.485, 0.456, 0.406), "deviation": (0.229, 0.224, 0.225)}
        for name, values in imagenet.items():
            self.register_buffer(name, torch.tensor(values).view(1, 3, 1, 1), persistent=False)

    def forward(self, pictures: torch.Tensor) -> list[torch.Tensor]:
        activations = (pictures - self.mean) / self.deviation
        outputs = []
        for index, layer in enumerate(self.features):
            activations = layer(activations)
            if index in self.block_ends:
                outputs.append(activations)
        return outputs


def load_vgg(blocks: int = 5) -> VggFeatures:
    """The frozen ImageNet network; the first call downloads 550 MB into Hugging Face's cache."""
    from huggingface_hub import hf_hub_download

    network = VggFeatures(blocks)
    try:
        path = hf_hub_download(_REPOSITORY, "model.safetensors", revision=_REVISION)
    except Exception as error:  # the client passes on its transports' errors, of no common type
        raise WeightsError(
            f"could not download VGG-16 ({_REPOSITORY} on huggingface.co): {error}"
        ) from error
    with safe_open(path, framework="pt") as file:
        network.load_state_dict({name: file.get_tensor(name) for name in network.state_dict()})
    return network.eval().requires_grad_(False)
