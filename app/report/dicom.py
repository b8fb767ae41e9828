"""A report as a DICOM Encapsulated PDF in the scan's own study, which a PACS can file."""

from datetime import datetime
from io import BytesIO
from uuid import NAMESPACE_OID, uuid5

from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import EncapsulatedPDFStorage, ExplicitVRLittleEndian, generate_uid

import ml_core
from ml_core.report import SignedVersion
from ml_core.subject import Subject

SERIES_NUMBER = 9001  # after any of the scanner's
# The standard wants these present, even if empty.
_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"),
    *("ReferringPhysicianName", "StudyID", "AccessionNumber", "AcquisitionDateTime"),
)


def encapsulated(pdf: bytes, title: str, subject: Subject, version: SignedVersion | None) -> bytes:
    """Wrap the PDF. A signed version keeps its UIDs, and is marked as verified."""
    now, dataset = version.signed_at if version else datetime.now(), Dataset()
    uid = version.uid if version else generate_uid(None)
    described = f"{title}, version {version.number}" if version else f"{title}, not signed"
    attributes = {
        **dict.fromkeys(_REQUIRED, ""),
        **subject.dicom_study,
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": EncapsulatedPDFStorage,
        "SOPInstanceUID": uid,
        "SeriesInstanceUID": f"2.25.{uuid5(NAMESPACE_OID, uid).int}",
        "SeriesNumber": SERIES_NUMBER,
        "SeriesDescription": f"{described} (research only)",
        "Modality": "DOC",
        "Manufacturer": "boldscope",
        "SoftwareVersions": ml_core.__version__,
        "ConversionType": "WSD",
        "InstanceNumber": version.number if version else 1,
        "ContentDate": f"{now:%Y%m%d}",
        "ContentTime": f"{now:%H%M%S}",
        "BurnedInAnnotation": "YES",
        "VerificationFlag": "VERIFIED" if version else "UNVERIFIED",
        "SourceInstanceSequence": _source_instances(subject),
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


def _source_instances(subject: Subject) -> list[Dataset]:
    """Refer to each image of the scan, and of a T1 that came as DICOM and was measured."""
    scans = subject.original or subject.scan, subject.segmentation and subject.segmentation.t1
    pairs = dict.fromkeys(pair for scan in scans if scan for pair in scan.dicom_instances)
    references = [Dataset() for _ in pairs]
    for reference, (sop_class, instance) in zip(references, pairs, strict=True):
        reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = sop_class, instance
    return references
