"""A report as a DICOM Encapsulated PDF in the scan's own study, which a PACS can file."""

from collections.abc import Mapping
from datetime import datetime
from io import BytesIO

from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import EncapsulatedPDFStorage, ExplicitVRLittleEndian, generate_uid

import ml_core

SERIES_NUMBER = 9001  # after any of the scanner's
# The standard wants these present, even if empty.
_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"),
    *("ReferringPhysicianName", "StudyID", "AccessionNumber", "AcquisitionDateTime"),
)


def encapsulated(pdf: bytes, title: str, study: Mapping[str, str]) -> bytes:
    """`study` holds the scan's Patient and General Study attributes, by keyword."""
    now, dataset = datetime.now(), Dataset()
    attributes = {
        **dict.fromkeys(_REQUIRED, ""),
        **study,
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": EncapsulatedPDFStorage,
        "SOPInstanceUID": generate_uid(None),
        "SeriesInstanceUID": generate_uid(None),
        "SeriesNumber": SERIES_NUMBER,
        "SeriesDescription": f"{title} (research only)",
        "Modality": "DOC",
        "Manufacturer": "boldscope",
        "SoftwareVersions": ml_core.__version__,
        "ConversionType": "WSD",
        "InstanceNumber": 1,
        "ContentDate": f"{now:%Y%m%d}",
        "ContentTime": f"{now:%H%M%S}",
        "BurnedInAnnotation": "YES",
        "VerificationFlag": "UNVERIFIED",
        "DocumentTitle": title,
        "ConceptNameCodeSequence": [],
        "MIMETypeOfEncapsulatedDocument": "application/pdf",
        "EncapsulatedDocument": pdf,
        "EncapsulatedDocumentLength": len(pdf),
    }
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    written = BytesIO()
    dataset.save_as(written, enforce_file_format=True)
    return written.getvalue()
