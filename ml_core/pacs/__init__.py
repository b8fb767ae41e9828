"""Talks to a PACS over DICOM. Only `server` and `inbox` are light to import."""
