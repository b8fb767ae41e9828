"""The protocols that a method can be judged under."""

from enum import StrEnum


class Protocol(StrEnum):
    KFOLD = "kfold"
    HOLDOUT = "holdout"
    SITES = "sites"
    PER_SITE = "per-site"
    PERMUTATION = "permutation"
    EXTERNAL = "external"

    def describe(self, fold_count: int) -> str:
        return {
            Protocol.KFOLD: f"{fold_count} folds by person",
            Protocol.HOLDOUT: "70/30 by person",
            Protocol.SITES: "sites left out",
            Protocol.PER_SITE: f"{fold_count} folds within each site",
            Protocol.PERMUTATION: f"{fold_count} folds by person, labels shuffled",
            Protocol.EXTERNAL: "another cohort, nothing refitted",
        }[self]
