"""Age, sex and diagnosis, from the words and codes that studies write them in."""

from ml_core.values import Sex

OLDEST_AGE = 125.0

_SEXES: dict[str, Sex] = {
    **dict.fromkeys(("f", "female", "woman", "girl", "w"), "F"),
    **dict.fromkeys(("m", "male", "man", "boy"), "M"),
}
SEX_CODES = {"1": "M", "2": "F"}  # ABIDE's and ADNI's; other studies number them otherwise
DIAGNOSIS_CODES = {"1": "asd", "2": "control"}  # ABIDE's DX_GROUP
# Its DSM_IV_TR, where 4 means Asperger or PDD-NOS.
SUBTYPE_CODES = {"0": "control", "1": "autism", "2": "asperger", "3": "pdd-nos", "4": ""}

_CONTROL = (
    "control", "controls", "ctrl", "hc", "nc", "tc", "td", "tdc", "healthy", "healthy control",
    "typical", "typical control", "typically developing", "neurotypical",
)  # fmt: skip
SUBTYPES = {
    **dict.fromkeys(_CONTROL, "control"),
    **dict.fromkeys(("autism", "autistic", "autistic disorder"), "autism"),
    **dict.fromkeys(("asperger", "aspergers", "asperger's", "asperger syndrome"), "asperger"),
    **dict.fromkeys(("pdd-nos", "pdd_nos", "pdd nos", "pddnos"), "pdd-nos"),
}
DIAGNOSES = {
    **{word: "control" if word in _CONTROL else "asd" for word in SUBTYPES},
    **dict.fromkeys(("asd", "autism spectrum disorder"), "asd"),
}


def sex_of(cell: str) -> Sex | None:
    return _SEXES.get(cell.casefold())


def code_of(cell: str) -> str:
    """Lower case, and `1` for the `1.0` that a column with gaps is saved as."""
    return cell.casefold().removesuffix(".0").removesuffix(",0")
