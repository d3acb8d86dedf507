"""Names for the array types that pass between modules."""

from typing import Any

from numpy.typing import NDArray

# OpenCV and onnxruntime do not declare their element types, so these differ only to the reader.
Pixels = NDArray[Any]
"""uint8"""
Floats = NDArray[Any]
Integers = NDArray[Any]
Flags = NDArray[Any]
