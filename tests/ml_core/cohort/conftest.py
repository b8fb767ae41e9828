import csv
import shutil

import pytest


@pytest.fixture(scope="session")
def make_cohort(shared_data):
    """Copies the first people of ABIDE into a folder, and returns their table."""
    with (shared_data / "abide" / "dparsf.csv").open() as file:
        people = list(csv.DictReader(file))

    def make(folder, count, names=()):
        rows = [dict(row) for row in people[:: len(people) // count][:count]]
        (folder / "dparsf").mkdir(parents=True)
        for row in rows:
            shutil.copyfile(shared_data / "abide" / row["path"], folder / row["path"])
        for row, name in zip(rows, names, strict=False):
            row["subject"] = name
        with (folder / "cohort.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        return folder / "cohort.csv"

    return make
