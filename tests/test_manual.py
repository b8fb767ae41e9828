import importlib
import re
import subprocess
import sys
from pathlib import Path

import ml_core

ROOT = Path(__file__).parents[1]


def test_the_api_example_runs_without_qt(mni_run):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python-api.md").read_text(), re.S)
    script = example + "print('PySide6' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script, mni_run], cwd=ROOT, text=True)
    quality, connectome, severity, seed_map, has_qt = printed.splitlines()
    assert quality == "pass 156 volumes"
    assert connectome.startswith("connectome ok ")
    assert severity.startswith("severity needs_input ")
    assert (seed_map, has_qt) == ("(61, 73, 61)", "False")


def test_the_api_names_are_where_the_manual_says():
    rows = re.findall(
        r"^\| (`[^|]+`) \| `([\w.]+)` \|", (ROOT / "docs/python-api.md").read_text(), re.M
    )
    assert len(rows) > 10
    for names, module in rows:
        home = importlib.import_module(f"ml_core.{module}")
        for name in re.findall(r"`(\w+)`", names):
            assert getattr(ml_core, name) is getattr(home, name)


def test_every_link_in_the_manual_leads_to_a_file():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    links = [
        page.parent / target
        for page in pages
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
