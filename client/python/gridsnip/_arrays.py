"""Whatever users hold numbers in, as NumPy arrays."""

import sys
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _wire

Array = NDArray[Any]

_BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
_TYPES = _wire.choices(_wire.new("Tensor").DESCRIPTOR.fields_by_name["type"].enum_type)
DTYPES: dict[int, np.dtype[Any]] = {number: np.dtype(name) for name, number in _TYPES.items()}
_NUMBERS = {dtype: number for number, dtype in DTYPES.items()}
# The modes whose stored values are not intensities of grey, or of red, green and blue.
_PILLOW_CONVERSIONS = {
    "1": "L",
    "I": "F",
    "PA": "RGBA",
    "CMYK": "RGB",
    "YCbCr": "RGB",
    "HSV": "RGB",
}


def element_type(name: str, dtype: object) -> int:
    """The schema's number for a type of NumPy or PyTorch, or for its name."""
    given: Any = str(dtype).removeprefix("torch.") if _is_a(dtype, "torch", "dtype") else dtype
    number = _NUMBERS.get(np.dtype(given))
    if number is None:
        raise TypeError(f"{name} has type {np.dtype(given)}; expected real numbers")
    return number


def is_pillow_image(value: object) -> bool:
    return _is_a(value, "PIL.Image", "Image")


def as_array(name: str, value: Any, plain_type: DTypeLike | None = None) -> Array:
    """Shares the value's memory where it can. `plain_type` is for Python's numbers and lists."""
    if _is_a(value, "torch", "Tensor"):
        value = _from_torch(value)
    elif is_pillow_image(value):
        value = _from_pillow(value)
    elif isinstance(value, list | tuple) and value and _is_a(value[0], "torch", "Tensor"):
        value = [as_array(name, item) for item in value]
    plain = type(value) in (list, tuple, range, int, float, bool)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None
    if plain and plain_type is not None and array.dtype.kind in "biuf":
        return _cast(name, array, np.dtype(plain_type))
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _cast(name: str, array: Array, dtype: np.dtype[Any]) -> Array:
    with np.errstate(invalid="ignore"):
        cast = array.astype(dtype, copy=False)
    if dtype.kind in "biu" and (cast != array).any():
        raise ValueError(f"{name} holds {array[cast != array][0]}, which {dtype} cannot")
    return cast


def _is_a(value: object, module: str, name: str) -> bool:
    # Whoever holds such a value has imported its library, so this package need not.
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _from_torch(tensor: Any) -> Any:
    torch = sys.modules["torch"]
    tensor = tensor.detach().cpu()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(_BFLOAT16)
    return tensor.numpy()


def _from_pillow(image: Any) -> Any:
    if image.mode == "P":
        return image.convert("RGBA" if "transparency" in image.info else image.palette.mode)
    mode = _PILLOW_CONVERSIONS.get(image.mode)
    return image.convert(mode) if mode else image
