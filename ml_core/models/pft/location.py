"""Where DenseNet-201's weights lie on this computer. It does not import torch."""

import os
from pathlib import Path

from ml_core.files import RESOURCES, data_folder

FILE_NAME = "model.safetensors"
FOLDER_VARIABLE = "BOLDSCOPE_DENSENET"


def local_weights() -> Path | None:
    """Return the file that the user named, or the one that was kept or came with the program."""
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen, FILE_NAME)
    kept = (folder / "densenet" / FILE_NAME for folder in (data_folder(), RESOURCES))
    return next((path for path in kept if path.is_file()), None)
