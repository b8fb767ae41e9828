"""Which checks a reviewer reads first, and which matter only when they fail. By their ids."""

LEADING = (
    "fd_mean",
    "tsnr",
    "tsnr_processed",
    "minutes_kept",
    "template_offset",
    "t1_fit",
    "registration_failed",
)
FILE_INTEGRITY = (
    "input_errors", "frozen_percent", "wrapped_percent", "clipped_percent", "blank_volumes",
    "alternation", "text_order", "discontinuity", "coupling", "brain_ml", "side_asymmetry",
)  # fmt: skip


def rank(check: str) -> int:
    """Return a key that puts the leading checks first, and those of the file's integrity last."""
    return LEADING.index(check) if check in LEADING else len(LEADING) + (check in FILE_INTEGRITY)
