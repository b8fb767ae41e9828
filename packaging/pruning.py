"""What the libraries would bring into the application, and boldscope never uses."""

from pathlib import PurePath

EXCLUDED_MODULES = [
    "IPython",
    "OpenGL",
    "PySide6.QtNetwork",
    "PySide6.QtQml",
    "PySide6.QtQuick",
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
    "tkinter",
]

_UNUSED_PARTS = (
    "PySide6/Qt/translations/",
    "PySide6/translations/",
    "plugins/egldeviceintegrations/",
    "plugins/generic/",
    "libQt6Eglfs",
    "libQt6EglFS",
    "libqeglfs",
    "libqvnc",
    "mpl-data/sample_data/",
    "nibabel/tests/",
    "nicom/tests/",
    "sklearn/datasets/",
)


def is_needed(destination: str) -> bool:
    path = PurePath(destination).as_posix()
    return not any(part in path for part in _UNUSED_PARTS)
