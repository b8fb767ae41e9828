"""How BIDS, ABIDE and ADNI name and arrange their files."""
