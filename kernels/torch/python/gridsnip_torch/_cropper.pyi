from collections.abc import Sequence

from torch import Tensor

class Cropper:
    def __init__(self, kind: str, size: Sequence[int] = (), **options: object) -> None: ...
    def __call__(
        self,
        images: Tensor | Sequence[Tensor],
        regions: Tensor,
        indices: Tensor | None = None,
        counts: Tensor | None = None,
        sizes: Tensor | None = None,
    ) -> Tensor: ...
    def ragged(
        self,
        images: Tensor | Sequence[Tensor],
        regions: Tensor,
        indices: Tensor | None = None,
        counts: Tensor | None = None,
        sizes: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]: ...
