"""Where networks are trained and run."""

from contextlib import AbstractContextManager

import torch


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def full_precision() -> AbstractContextManager[None]:
    """Keeps a GPU from rounding convolutions to ten bits, so that it answers as a CPU does."""
    flags: AbstractContextManager[None] = torch.backends.cudnn.flags(
        enabled=True, deterministic=True, allow_tf32=False
    )
    return flags
