"""DICOM: pydicom reads the headers, and dcm2niix the voxels of the series that is chosen."""
