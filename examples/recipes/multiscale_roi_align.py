"""torchvision's MultiScaleRoIAlign in one launch, in place of one for each pyramid level."""

import argparse

import gridsnip
import torch
from torch import Tensor


def place_boxes(boxes: list[Tensor], strides: list[int]) -> tuple[Tensor, Tensor]:
    """Each box in the pixels of its level, and its source: the levels' batches, in order.

    `boxes` has one [n,4] for each image. `strides` are rising powers of two, as [4, 8, 16, 32].
    """
    corners = torch.cat(boxes)
    image = torch.cat([torch.full_like(each[:, 0], i) for i, each in enumerate(boxes)]).long()
    sides = corners[:, 2:] - corners[:, :2]
    # The rule of the FPN paper: a box of 224 by 224 pixels goes to stride 16.
    stride = 2 ** torch.floor(4 + torch.log2(sides.prod(1).sqrt() / 224) + 1e-6)
    stride = stride.clamp(strides[0], strides[-1])
    level = torch.log2(stride / strides[0]).round().long()
    # torchvision's aligned=False: at least one pixel each way, and centres on integers.
    start = corners[:, :2] / stride[:, None] + 0.5
    end = start + (sides / stride[:, None]).clamp(min=1)
    return torch.cat([start, end], 1), level * len(boxes) + image


def pool_on_server(
    client: gridsnip.Client, levels: list[Tensor], boxes: list[Tensor], strides: list[int]
) -> Tensor:
    """[N,C,7,7] from one [B,C,H,W] for each level."""
    placed, indices = place_boxes(boxes, strides)
    crops = client.sample(
        levels, layout="nchw", boxes=placed, indices=indices, size=(7, 7), samples=2, padding="roi"
    )
    return torch.from_numpy(crops.output)


def pool_in_process(levels: list[Tensor], boxes: list[Tensor], strides: list[int]) -> Tensor:
    """The same with the operators: on the levels' device, and with their gradients."""
    placed, indices = place_boxes(boxes, strides)
    crops: Tensor = torch.ops.gridsnip.crop(
        levels, placed, "boxes", (7, 7), indices=indices, samples=2, padding="roi"
    )
    return crops


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="127.0.0.1:50051")
    strides = [4, 8, 16, 32]
    levels = [torch.randn(2, 16, 512 // stride, 640 // stride) for stride in strides]
    boxes = [
        torch.tensor([[10, 20, 60, 90.0], [0, 0, 640, 512]]),
        torch.tensor([[5, 5, 300, 250.0]]),
    ]
    with gridsnip.Client(parser.parse_args().server) as client:
        print(tuple(pool_on_server(client, levels, boxes, strides).shape))


if __name__ == "__main__":
    main()
