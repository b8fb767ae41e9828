#!/bin/sh
# The main jobs, on real data. prove.sh runs this in its clean root.
set -eux
run=$(echo /data/scans/studyforrest_mni/*_bold.nii.gz)
morphometry=/data/dementia/freesurfer/ds000005-sub-01_fs7.4.1
answers() { test "$(grep -c '"status": "ok"' "$1")" = "$2"; }

xvfb-run -a -s '-screen 0 1920x1080x24' \
    boldscope "$run" --morphometry $morphometry --classify --screenshot window.png
boldscope classify "$run" --morphometry $morphometry --json > mni.json
answers mni.json 6

raw=/data/scans/opennft_siemens_raw/sub-01_task-neurofeedback_bold.nii.gz
boldscope preprocess $raw -o derivatives
boldscope classify "$(find derivatives -name '*_desc-preproc_bold.nii.gz')" --json > raw.json
answers raw.json 5

xvfb-run -a -s '-screen 0 1366x768x24' boldscope /data/formats/dicom/siemens_mosaic_axint36/dicom --screenshot dicom.png

head -n 21 /data/abide/dparsf.csv | sed 's|,dparsf/|,/data/abide/dparsf/|' > cohort.csv
boldscope batch cohort.csv -o batch
grep '"computed": 20' batch/run.json

boldscope report "$run" --morphometry $morphometry -o report.pdf
