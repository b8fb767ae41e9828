"""Scans in every format: headers, voxels, orientation and timing."""
