"""Recognises files that people mistake for a model that we can read, and says what to do with each."""

import re
from mmap import mmap
from pathlib import PurePath

# The last bytes of a V2 checkpoint's index, and of a V1 checkpoint.
TABLE_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
ZIP_MAGIC = b"PK\x03\x04"

_TFLITE = (
    "is a TensorFlow Lite model, which passlens does not read. Convert it to ONNX: "
    "python -m tf2onnx.convert --tflite MODEL.tflite --output model.onnx"
)
_KERAS = (
    "is a Keras model, which passlens does not read. Export it as a SavedModel in Python, and open that folder: "
    'keras.models.load_model(PATH).export("folder")'
)
_PYTORCH = (
    "is a PyTorch file, which passlens does not read. Load the model in Python, and convert it to ONNX: "
    'torch.onnx.export(model, example_inputs, "model.onnx")'
)
_OTHER_ZIP = "is a zip archive without a SavedModel. Unpack it, and open the model inside."
CHECKPOINT = (
    "belongs to a TensorFlow checkpoint, which holds values but no graph. "
    "Open the SavedModel, .meta file or GraphDef, and name the checkpoint with --checkpoint."
)
_CHECKPOINT_NAME = re.compile(r".*\.(index|data-[0-9]+-of-[0-9]+)")
_BY_SUFFIX = {".tflite": _TFLITE, ".keras": _KERAS, ".h5": _KERAS, ".hdf5": _KERAS, ".pt": _PYTORCH, ".pth": _PYTORCH}
_BY_SUFFIX[".json"] = "does not start as JSON does. Remove any comment or other text ahead of its first brace."


def known_by_content(data: bytes | mmap) -> str | None:
    """The end of a sentence that starts with the file's name."""
    start, end = data[:512], data[-65536:]
    head = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not head and len(data) <= 512:
        return "is empty."
    if head.startswith(b"version ") and b"oid sha256:" in head:
        return "is a Git LFS pointer, not the model itself. Fetch the model with `git lfs pull`."
    if data[4:8] == b"TFL3":
        return _TFLITE
    if data[4:8] == b"ORTM":
        return "is in ONNX Runtime's own .ort format. Open the .onnx file that it was made from."
    if head.startswith(b"model_checkpoint_path:"):
        return CHECKPOINT
    if end.endswith(TABLE_MAGIC):
        return CHECKPOINT
    if start.startswith(b"\x89HDF"):
        return _KERAS
    if start.startswith(ZIP_MAGIC):
        if b"model.weights.h5" in end:
            return _KERAS
        return _PYTORCH if b"/data.pkl" in end else _OTHER_ZIP
    if start.startswith(b"\x1f\x8b"):
        return "is compressed with gzip. Unpack it, and open the model inside."
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "is text in UTF-16. Save it as UTF-8."
    if head[:15].lower().startswith((b"<!doctype html", b"<html")):
        return "is a web page, not a model. The download may have failed."
    return None


def known_by_name(name: str) -> str | None:
    """For a file that has failed to parse."""
    return CHECKPOINT if _CHECKPOINT_NAME.fullmatch(name) else _BY_SUFFIX.get(PurePath(name).suffix.lower())
