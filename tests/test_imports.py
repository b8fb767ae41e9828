"""The shape of the source."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def test_no_files_import_each_other_in_a_circle():
    """Imports within functions, and those for type checking, count too."""
    graph = grimp.build_graph("app", "ml_core", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert "app.window" in imports["app.actions"]
    try:
        TopologicalSorter({name: each - {name} for name, each in imports.items()}).prepare()
    except CycleError as error:
        pytest.fail(" is imported by ".join(error.args[1]))
