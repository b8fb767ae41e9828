#!/bin/sh
# The main jobs, on real data. prove.sh runs this in its clean root.
set -eux
run=$(echo /data/scans/studyforrest_mni/*_bold.nii.gz)
t1=/data/t1_volumetry/OAS1_0001_MR1_brain.nii.gz
dicom=/data/formats/dicom/siemens_mosaic_axint36/dicom
answers() { test "$(grep -c '"status": "ok"' "$1")" = "$2"; }

xvfb-run -a -s '-screen 0 1920x1080x24' boldscope "$run" --classify --screenshot window.png
boldscope classify "$run" --json > mni.json
answers mni.json 6
boldscope report "$run" -o report.pdf

raw=/data/scans/opennft_siemens_raw/sub-01_task-neurofeedback_bold.nii.gz
boldscope preprocess $raw -o derivatives
boldscope classify "$(find derivatives -name '*_desc-preproc_bold.nii.gz')" --json > raw.json
answers raw.json 6

boldscope classify $t1 --age 74 --sex F --model severity --json > t1.json
answers t1.json 1
boldscope report $t1 --age 74 --sex F -o volumes.pdf

xvfb-run -a -s '-screen 0 1366x768x24' boldscope $dicom --screenshot dicom.png

# DCMTK's archive stands in for a PACS. This network has only loopback.
mkdir archive
cat > pacs.cfg <<END
NetworkTCPPort = 11112
MaxPDUSize = 16384
MaxAssociations = 4
HostTable BEGIN
HostTable END
VendorTable BEGIN
VendorTable END
AETable BEGIN
PACS $PWD/archive RW (9, 100mb) ANY
AETable END
END
dcmqrscp -c pacs.cfg &
trap 'kill $!' EXIT
timeout 20 sh -c 'until echoscu -aec PACS 127.0.0.1 11112; do sleep 1; done'
storescu -aec PACS 127.0.0.1 11112 $dicom/*
pacs=PACS@127.0.0.1:11112
study=$(boldscope pacs find $pacs --name 's*' --json | sed -n 's/.*"study_uid": "\(.*\)".*/\1/p')
boldscope pacs get $pacs "$study" -o fetched
boldscope report fetched --impression 'A trial.' --signed-by Reader -o report.dcm
boldscope pacs send $pacs report.dcm
dcmdump +P StudyInstanceUID archive/PDF* | grep -F "$study"

session=/data/distortion/prisma_session
boldscope preprocess $session/sub-01/func/sub-01_task-rest_bold.nii.gz -o corrected
grep -ril 'field map' corrected

head -n 21 /data/abide/dparsf.csv | sed 's|,dparsf/|,/data/abide/dparsf/|' > cohort.csv
boldscope batch cohort.csv -o batch
grep '"computed": 20' batch/run.json
boldscope signals /data/scans/studyforrest_mni -o matrices
test -s matrices/inclusion.tsv
