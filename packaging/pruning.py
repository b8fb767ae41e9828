"""What the libraries would bring into the application, and boldscope never uses."""

from pathlib import PurePath

EXCLUDED_MODULES = [
    "IPython",
    "OpenGL",
    "PySide6.QtNetwork",
    "PySide6.QtQml",
    "PySide6.QtQuick",
    "SimpleITK",
    "ants",
    "bokeh",
    "cvxpy",
    "hf_xet",
    "hypothesis",
    "mypy",
    "nilearn",
    "openpyxl",
    "pyqtgraph.examples",
    "pyqtgraph.opengl",
    "pytest",
    "readline",
    "tkinter",
]

# Python's own needs, whose versions differ between distributions, and the small helpers of Qt that
# desktops often lack. The rest must be the system's, to match its drivers and its font settings.
KEPT_SYSTEM_LIBRARIES = [
    f"lib{name}*"
    for name in (
        *("bz2", "crypto", "ffi", "lzma", "sqlite3", "ssl", "uuid"),
        *("xcb-cursor", "xcb-icccm", "xcb-image", "xcb-keysyms", "xcb-render-util", "xcb-util"),
    )
]

_UNUSED_PARTS = (
    "PySide6/Qt/translations/",
    "PySide6/translations/",
    "plugins/egldeviceintegrations/",
    "plugins/generic/",
    "libQt6EglFs",
    "libQt6EglFS",
    "libqeglfs",
    "libqgtk3",
    "libqvnc",
    "libQt6Network",
    "mpl-data/sample_data/",
    "nibabel/tests/",
    "nicom/tests/",
    "pydicom/data/charset_files/",
    "pydicom/data/test_files/",
    "sklearn/datasets/",
)


def is_needed(destination: str) -> bool:
    path = PurePath(destination).as_posix()
    return not any(part in path for part in _UNUSED_PARTS)
