"""The settings of earlier releases."""

import json

import pytest

from app.state.preferences import Preferences

CHOSEN = {
    "theme": "light",
    "radiological": True,
    "blind": True,
    "priors": {"autism": 0.25},
    "dmn_regions": (34, 35, 66, 67),
    "model_folders": ("models/connectome",),
    "recent": ("study/cohort.csv", "study/00.npy"),
    "plots": ("carpet", "series"),
}


def chosen(preferences):
    assert not preferences.problem
    return {name: getattr(preferences, name).value for name in CHOSEN}


def test_every_choice_is_read_and_outlasts_a_save(qapp, stored):
    preferences = Preferences(stored / "settings.json")
    assert chosen(preferences) == CHOSEN
    assert preferences.geometry.value
    preferences.theme.set("dark")
    preferences.flush()
    assert chosen(Preferences(stored / "settings.json")) == CHOSEN | {"theme": "dark"}
    assert not list(stored.glob("settings-damaged*"))


@pytest.mark.parametrize("release", ["0.2.0"])
def test_the_layouts_and_the_choices_new_in_that_release_are_read(qapp, stored):
    then = json.loads((stored / "settings.json").read_text())
    preferences = Preferences(stored / "settings.json")
    assert (preferences.hide_identity.value, preferences.quality_plots.value) == (True, ("spikes",))
    assert preferences.docks.value == then["docks"] != {}
    assert preferences.splitter.value == then["splitter"] != {}
