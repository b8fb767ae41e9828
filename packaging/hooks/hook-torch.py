"""In place of PyInstaller's own hook, which takes all of torch: compilers, headers and tests."""

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules

module_collection_mode = "pyz+py"  # torch reads some of its own source
binaries = [
    (source, folder)
    for source, folder in collect_dynamic_libs(
        "torch", search_patterns=["*.so*", "*.dll", "*.dylib"]
    )
    if "test" not in source.rpartition("torch")[2]
]
datas = collect_data_files("torch", includes=["bin/torch_shm_manager"])
# Its optimisers import these by name.
hiddenimports = collect_submodules("torch._dynamo.polyfills")
