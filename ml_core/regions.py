"""The 116 AAL regions. A region's index is its AAL number less one, and its column in a series."""

import resources

_ROWS = [
    line.split("\t")
    for line in (resources.ROOT / "atlas" / "aal_regions.tsv").read_text("utf-8").splitlines()
]

REGION_NAMES = tuple(name for _, name, _ in _ROWS)
REGION_CODES = tuple(int(code) for _, _, code in _ROWS)
REGION_COUNT = len(REGION_NAMES)

DMN_REGIONS = tuple(
    number - 1 for number in (*range(23, 27), *range(31, 41), 61, 62, *range(65, 69), 85, 86)
)
CEREBRAL_REGIONS = tuple(range(90))
