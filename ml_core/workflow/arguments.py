"""A check of what a script hands to the API."""

from ml_core.subject import Subject


def check_subject(subject: object) -> None:
    if not isinstance(subject, Subject):
        raise TypeError(f"subject is a Subject from open_subject, not {type(subject).__name__}.")
