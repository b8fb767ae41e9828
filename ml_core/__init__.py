"""The science of boldscope, usable from a script. Start at `ml_core.workflow`."""

__version__ = "0.1.0"
