"""Dialogs. None blocks: each opens, and acts when it is accepted."""
