"""The settings of 0.1.0."""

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
