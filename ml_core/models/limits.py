"""What the cards of the models that read a run say that they cannot do."""

from ml_core.models.conditions import Condition

DESIGNED_ON_ABIDE = (
    "The method and its candidate settings were designed on ABIDE I, so a record measured there "
    "may be a little high."
)


def two_group_limits(condition: Condition) -> str:
    first, second = condition.class_titles.values()
    return (
        f"It tells two groups of its training cohort apart, {second} and {first}, and knows no "
        f"other condition. The groups overlap widely. {DESIGNED_ON_ABIDE}"
    )
