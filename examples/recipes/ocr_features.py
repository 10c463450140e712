"""Nemotron OCR's feature crops straight from the quads, with no grid built for them."""

import argparse

import gridsnip
import torch
from torch import Tensor


def crop_on_server(
    client: gridsnip.Client, features: Tensor, quads: Tensor, counts: Tensor
) -> Tensor:
    """[N,C,8,32] from [B,C,H/4,W/4], quads [N,4,2] in the pages' pixels, and each page's count."""
    crops = client.sample(
        features,
        layout="nchw",
        quads=quads,
        counts=counts,
        scales=0.25,
        size=(8, 32),
        quad_mapping="bilinear",
        padding="cutoff",
        align_corners=True,
    )
    return torch.from_numpy(crops.output)


def crop_in_process(features: Tensor, quads: Tensor, counts: Tensor) -> Tensor:
    """The same with the operators: on the features' device, and with their gradient."""
    crops: Tensor = torch.ops.gridsnip.crop(
        [features],
        quads,
        "quads",
        (8, 32),
        counts=counts,
        scales=[0.25],
        quad_mapping="bilinear",
        padding="cutoff",
        align_corners=True,
    )
    return crops


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="127.0.0.1:50051")
    word = torch.tensor([[40, 50], [160, 44], [162, 70], [41, 78.0]])
    quads, counts = torch.stack([word, word + 60, word / 2]), torch.tensor([2, 1])
    with gridsnip.Client(parser.parse_args().server) as client:
        print(tuple(crop_on_server(client, torch.randn(2, 128, 64, 64), quads, counts).shape))


if __name__ == "__main__":
    main()
