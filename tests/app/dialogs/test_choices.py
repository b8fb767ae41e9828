from pathlib import Path

import pytest

from app.dialogs.choices import ChoiceDialog
from ml_core.findings import Choice, ChoiceNeeded
from ml_core.values import Inputs

SERIES = (
    Choice("1: rest", group="PERSON, One", person=1),
    Choice("2: rest", group="PERSON, Two", person=2),
    Choice("3: t1", problem="A file is cut short.", group="PERSON, One", person=1),
)


@pytest.fixture
def ask(user):
    def open_dialog():
        need = ChoiceNeeded("Choose.", "series", SERIES)
        user.session.choice_needed.emit(Inputs(Path("disc")), need)
        return user.dialog(ChoiceDialog)

    return open_dialog


def lines(dialog):
    items = map(dialog.list.item, range(dialog.list.count()))
    return [item.text().split(" · ")[0].strip() for item in items if not item.isHidden()]


def test_series_stand_under_each_person_and_a_damaged_one_says_why(user, ask):
    dialog = ask()
    assert "2 people" in dialog.question.text()
    assert lines(dialog) == ["PERSON, One", "1: rest", "3: t1", "PERSON, Two", "2: rest"]
    user.type(dialog.filter, "two")
    assert lines(dialog) == ["PERSON, Two", "2: rest"]
    user.type(dialog.filter, "t1")
    user.confirm(dialog)
    assert dialog.problem.text() == "A file is cut short."


def test_hidden_names_stay_hidden(user, ask):
    user.press("H")
    assert lines(ask()) == ["Person 1", "1: rest", "3: t1", "Person 2", "2: rest"]
