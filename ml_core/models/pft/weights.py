"""Finding, fetching and checking DenseNet-201's ImageNet weights."""

import hashlib
import io
import os
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors import numpy as safetensors

from ml_core.arrays import Array
from ml_core.files import data_folder, written_atomically
from ml_core.findings import InputError
from ml_core.models.contract import CannotJudge
from ml_core.models.pft.densenet import LAYERS, Trunk
from ml_core.models.pft.location import FILE_NAME, FOLDER_VARIABLE, local_weights
from ml_core.models.result import Cause, Status
from ml_core.progress import SILENT, Cancelled, Progress

REPOSITORY = "timm/densenet201.tv_in1k"
# Of the trunk's tensors, so that the hub's whole network and our cut of it pass the same check.
_SHA256 = "e0cbbfdb5a452d1b7b55a446d02bd23d48b34617bc3314e4cb63db5e65bfbc8f"
_SECONDS_BETWEEN_TRIES = 60.0  # or each person of a batch would wait for a network that is down
_HOW_TO_SUPPLY = (
    f"DenseNet-201's weights are not on this computer and could not be downloaded: get {FILE_NAME} "
    f"from huggingface.co/{REPOSITORY}, then choose its folder under Models > Supply DenseNet's "
    f"weights, or name the folder in {FOLDER_VARIABLE}."
)
_next_try = 0.0


def trunk(progress: Progress = SILENT) -> Trunk:
    """Downloads the weights on first use. Without them, `CannotJudge` says how to supply them."""
    path = _weights_file(progress)
    if local_weights() is None:  # once they are kept, work that starts unasked may use them
        with suppress(InputError):
            install_trunk(path.parent)
    return _loaded(path, path.stat().st_mtime_ns)


def install_trunk(folder: Path) -> None:
    """Check the weights in a folder that the user picked, and keep a copy for later runs."""
    _write(_checked(_file_in(folder)), data_folder() / "densenet")


def write_trunk(folder: Path) -> None:
    """Write the trunk's part of the weights, a fiftieth of the whole, for an installer."""
    _write(_checked(_weights_file(SILENT)), folder)


@lru_cache(maxsize=1)
def _loaded(path: Path, modified: int) -> Trunk:
    return Trunk(_checked(path))


def _weights_file(progress: Progress) -> Path:
    if local := local_weights():
        return _file_in(local.parent)
    cached = _hub().try_to_load_from_cache(REPOSITORY, FILE_NAME)
    return Path(cached) if isinstance(cached, str) else _downloaded(progress)


def _file_in(folder: Path) -> Path:
    if not (folder / FILE_NAME).is_file():
        raise InputError(f"{folder} holds no {FILE_NAME}: get it from huggingface.co/{REPOSITORY}.")
    return folder / FILE_NAME


def _hub() -> ModuleType:
    """The hub's client, with its telemetry off: the download is all that it may send."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read by its Rust downloader too
    import huggingface_hub
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True  # a notebook may have imported it already
    return huggingface_hub


def _downloaded(progress: Progress) -> Path:
    from tqdm import tqdm

    global _next_try
    hub = _hub()

    class Reporter(tqdm):  # type: ignore[misc]
        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings, file=io.StringIO())

        def update(self, n: float = 1) -> None:
            super().update(n)
            progress(min(self.n / (self.total or 1), 1), "Downloading DenseNet-201 (81 MB, once)")

    if time.monotonic() < _next_try:
        raise CannotJudge(_HOW_TO_SUPPLY, Status.NEEDS_INPUT, Cause.MISSING_WEIGHTS)
    try:
        # Asked once first, because a download retries an absent network for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, FILE_NAME), token=False)
        return Path(hub.hf_hub_download(REPOSITORY, FILE_NAME, token=False, tqdm_class=Reporter))
    except Cancelled:
        raise
    except Exception as error:  # its type depends on the hub's HTTP library and version
        progress.check()
        _next_try = time.monotonic() + _SECONDS_BETWEEN_TRIES
        raise CannotJudge(_HOW_TO_SUPPLY, Status.NEEDS_INPUT, Cause.MISSING_WEIGHTS) from error


def _checked(path: Path) -> dict[str, Array]:
    wrong = InputError(f"{path} is damaged, or is not the weights of {REPOSITORY}: replace it.")
    try:
        with safe_open(path, "numpy") as file:
            names = [name for name in sorted(file.keys()) if _is_in_trunk(name)]
            tensors = {name: file.get_tensor(name) for name in names}
    except (OSError, SafetensorError, TypeError) as error:
        raise wrong from error
    content = b"".join(name.encode() + tensor.tobytes() for name, tensor in tensors.items())
    if hashlib.sha256(content).hexdigest() != _SHA256:
        raise wrong
    return tensors


def _is_in_trunk(name: str) -> bool:
    prefixes = tuple(f"features.{layer}." for layer in LAYERS)
    return name.startswith(prefixes) and not name.endswith("num_batches_tracked")


def _write(tensors: dict[str, Array], folder: Path) -> None:
    with written_atomically(folder / FILE_NAME, overwrite=True) as scratch:
        scratch.write_bytes(safetensors.save(tensors))
