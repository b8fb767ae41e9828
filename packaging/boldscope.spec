# PyInstaller's recipe for the one-folder application, on Linux, Windows and macOS.
import sys
from pathlib import Path

import dcm2niix
import niimath
import torch
from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

HERE = Path(SPECPATH)
ROOT = HERE.parent
sys.path[:0] = [str(ROOT), str(HERE)]

from licences import third_party_licences
from ml_core import __version__
from ml_core.models.pft.weights import write_trunk
from ml_core.preprocess.steps import LIBRARIES
from pruning import EXCLUDED_MODULES, KEPT_SYSTEM_LIBRARIES, is_needed

if torch.version.cuda:
    raise SystemExit("This torch is a CUDA build, which adds gigabytes: install the CPU build.")

generated = Path(workpath, "generated")
generated.mkdir(parents=True, exist_ok=True)
write_trunk(generated / "densenet")
converter = next(Path(dcm2niix.bin).parent.glob("dcm2niix*"))
# Dask, pynetdicom and the record of a preprocessed run ask for these libraries' versions.
VERSIONED = ("dask", "distributed", "pynetdicom", *LIBRARIES)

analysis = Analysis(
    [str(ROOT / "main.py")],
    pathex=[str(ROOT)],
    binaries=[(str(converter), "dcm2niix"), (niimath.bin, "niimath/bin")],
    datas=[
        *collect_data_files("resources"),
        *collect_data_files("dask", includes=["*.yaml"]),
        *collect_data_files("distributed", includes=["*.yaml"]),
        *(file for library in VERSIONED for file in copy_metadata(library)),
        (str(generated / "densenet"), "resources/densenet"),
        (str(ROOT / "docs"), "docs"),  # the Help menu
        (str(ROOT / "LICENSE"), "."),
    ],
    # Commands, models and Dask's plug-ins are imported by name.
    hiddenimports=[
        "h5py",  # nibabel's reader of MINC-2
        "msgspec._utils",  # imported by its compiled core
        *collect_submodules("app"),
        *collect_submodules("ml_core"),
        *collect_submodules("distributed", lambda name: ".dashboard" not in name),
    ],
    hookspath=[str(HERE / "hooks")],
    hooksconfig={"matplotlib": {"backends": ["Agg", "PDF"]}},
    excludes=EXCLUDED_MODULES,
)
analysis.exclude_system_libraries(KEPT_SYSTEM_LIBRARIES)
analysis.binaries = [entry for entry in analysis.binaries if is_needed(entry[0])]
analysis.datas = [entry for entry in analysis.datas if is_needed(entry[0])]

licences = generated / "THIRD-PARTY-LICENSES.txt"
bundled = [source for _, source, _ in analysis.pure + analysis.binaries]
licences.write_text(third_party_licences(bundled), "utf-8")
analysis.datas.append((licences.name, str(licences), "DATA"))

archive = PYZ(analysis.pure)
icon = None if sys.platform == "linux" else str(ROOT / "resources" / "icons" / "boldscope.png")


def program(name, *, console):
    return EXE(
        archive, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=icon
    )


# Windows and macOS need one program for the window and another for the terminal.
programs = [program("boldscope", console=True)]
if sys.platform != "linux":
    programs.insert(0, program("boldscope-window", console=False))
folder = COLLECT(*programs, analysis.binaries, analysis.datas, name="boldscope")

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="boldscope.app",
        icon=icon,
        version=__version__,
        bundle_identifier="org.boldscope.viewer",
        info_plist={
            "CFBundleExecutable": "boldscope-window",
            "LSBackgroundOnly": False,
            "LSMinimumSystemVersion": "14.0",  # that of torch's wheel
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": "Brain scan",
                    "CFBundleTypeRole": "Viewer",
                    "CFBundleTypeExtensions": ["nii", "gz", "hdr", "mgz", "dcm", "1D"],
                    "LSHandlerRank": "Alternate",
                }
            ],
        },
    )
