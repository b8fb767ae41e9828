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
boldscope report $dicom -o report.dcm

head -n 21 /data/abide/dparsf.csv | sed 's|,dparsf/|,/data/abide/dparsf/|' > cohort.csv
boldscope batch cohort.csv -o batch
grep '"computed": 20' batch/run.json
