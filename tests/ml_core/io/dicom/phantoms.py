"""Writes small DICOM series with one file a slice, whose tags a test chooses."""

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

PERSON = {
    "SpecificCharacterSet": "ISO_IR 192",
    "PatientName": "Prüfung^Test",
    "PatientID": "00417",
    "PatientBirthDate": "19550314",
    "PatientSex": "M",
    "StudyInstanceUID": "2.25.1",
    "StudyDate": "20260302",
    "StudyTime": "091500",
    "StudyDescription": "Head",
    "AccessionNumber": "A17",
}
T1 = {
    "RepetitionTime": 8.2,
    "EchoTime": 3.8,
    "FlipAngle": 8,
    "ScanningSequence": "GR",
    "SequenceVariant": "MP",
    "MRAcquisitionType": "3D",
}
BOLD = {
    "RepetitionTime": 2000,
    "EchoTime": 30,
    "FlipAngle": 90,
    "ScanningSequence": "EP",
    "MRAcquisitionType": "2D",
}
T1_SLICES = 48


def write_t1(folder, number, name, slices=T1_SLICES, mm=3.0, **tags):
    return write_series(folder, number, name, slices, mm, [0], T1 | tags)


def write_run(folder, number, name="rest", volumes=4, times=None, **tags):
    times = times or [2 * index for index in range(volumes)]
    return write_series(folder, number, name, 3, 4.0, times, BOLD | tags)


def write_series(folder, number, name, slices, mm, times, tags):
    """Each pixel holds its image's number. Returns the files in that order."""
    folder = folder / f"SE{number}"
    folder.mkdir(parents=True)
    image, files = Dataset(), []
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    fixed = {
        "SOPClassUID": MRImageStorage, "SeriesInstanceUID": generate_uid(), "Modality": "MR",
        "SeriesNumber": number, "SeriesDescription": name, "Manufacturer": "Philips",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [1, 1], "SliceThickness": mm, "Rows": 8, "Columns": 8,
        "SamplesPerPixel": 1, "PhotometricInterpretation": "MONOCHROME2", "BitsAllocated": 16,
        "BitsStored": 16, "HighBit": 15, "PixelRepresentation": 0, "PatientPosition": "HFS",
    }  # fmt: skip
    image.update(fixed | PERSON | tags)
    for count, (volume, level) in enumerate(np.ndindex(len(times), slices), 1):
        image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = generate_uid()
        image.InstanceNumber, image.TemporalPositionIdentifier = count, volume + 1
        image.ImagePositionPatient = [0, 0, round(level * mm, 3)]
        image.AcquisitionTime = f"09{20 + times[volume] // 60:02.0f}{times[volume] % 60:06.3f}"
        image.PixelData = np.full(64, count, "<u2").tobytes()
        files.append(folder / f"IM{count:04}")
        image.save_as(files[-1], enforce_file_format=True)
    return files
