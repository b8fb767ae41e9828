# What the models are trained on: docs/validation.md says where to get it.
DATA ?= ../shared/data
ABIDE ?= $(DATA)/abide/dparsf.csv $(DATA)/abide/cpac.csv
OASIS ?= $(DATA)/dementia/oasis1/oasis1_joined.csv
CNI ?= $(wildcard $(DATA)/cni/cni.csv)
SHIFT_SCANS ?= $(wildcard $(DATA)/scans/studyforrest_*/*_bold.nii.gz $(DATA)/scans/rapidtide_*/*.nii.gz)

BIN := .venv/bin
PIP := $(BIN)/python -m pip
READY := .venv/installed
TORCH := $(shell grep '^torch==' constraints.txt)
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint bench models app smoke dist wine system-libraries venv

run: $(READY) system-libraries
	$(BIN)/python main.py --demo --classify

test: $(READY)
	@sh packaging/linux/system-libraries.sh $$(cat packaging/linux/test-packages.txt)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY) system-libraries
	$(BIN)/python -m benchmarks $(ONLY)

# The consensus comes last, because it is fitted on its members' held-out scores.
OF_RUNS = csldsvr connectome coherence pft mcnne
models: $(addprefix model-,severity $(OF_RUNS))
	$(MAKE) model-consensus
	$(if $(CNI),$(MAKE) $(addprefix second-cohort-,$(OF_RUNS) consensus))

second-cohort-%: $(READY)
	rm -rf build/cni/$*
	$(BIN)/python main.py evaluate $* $(CNI) --protocol external -o build/cni/$* \
	  --population 'CNI-TLC 2019: other children, at one of the training sites'
	cp build/cni/$*/model/* resources/models/$*/

COHORT = $(ABIDE) --population 'ABIDE I' --terms abide
model-connectome model-coherence: COHORT += $(addprefix --shift-scan ,$(SHIFT_SCANS))
model-severity: COHORT = $(OASIS) --population OASIS-1 --terms oasis --drawings 5
model-consensus: COHORT += --set shipped_members=true
model-%: $(READY)
	rm -rf build/models/$*
	$(BIN)/python main.py train $* $(COHORT) -o build/models/$*
	cp -R build/models/$* resources/models/

app: $(READY)
	@sh packaging/linux/system-libraries.sh binutils
	$(BIN)/pyinstaller --noconfirm --log-level WARN packaging/boldscope.spec

smoke: app
	$(BIN)/python packaging/smoke.py dist/boldscope/boldscope

dist: smoke
ifeq ($(shell uname),Darwin)
	sh packaging/macos/dmg.sh
else
	sh packaging/linux/package.sh
endif

# Windows' builds of everything, under Wine: the tests, the application and its installer.
WINE = sh packaging/windows/wine.sh $(WINE_FOLDER)
WINE_FOLDER ?= build/wine
wine: $(READY)
	@sh packaging/linux/system-libraries.sh debootstrap nsis
	OMP_NUM_THREADS=1 $(WINE) python -m pytest -p no:cacheprovider \
	  --numprocesses auto --dist loadfile --ignore tests/desktop $(TESTS)
	$(WINE) python -m PyInstaller --noconfirm --log-level WARN \
	  --workpath build/windows --distpath dist/windows packaging/boldscope.spec
	$(WINE) python packaging/smoke.py dist/windows/boldscope/boldscope.exe
	makensis -NOCD -V2 '-XTarget amd64-unicode' -DAPP=dist/windows/boldscope \
	  -DVERSION=$$($(BIN)/python main.py --version | cut -d ' ' -f 2) packaging/windows/boldscope.nsi

system-libraries:
	@sh packaging/linux/system-libraries.sh

venv:
	@sh packaging/venv.sh "$(PYTHON)"

# Looked at anew on each run, since `venv` may have just replaced the whole folder.
.venv/pyvenv.cfg: venv ;

# On Linux, PyPI's torch brings gigabytes of CUDA, so it is the last resort.
$(READY): .venv/pyvenv.cfg pyproject.toml constraints.txt
ifeq ($(shell uname),Linux)
	$(PIP) show --quiet torch 2>/dev/null \
	  || $(PIP) install --quiet --no-deps $(TORCH)+cpu 2>/dev/null \
	  || $(PIP) install --no-deps --index-url https://download.pytorch.org/whl/cpu $(TORCH)+cpu \
	  || echo "No CPU build of torch was found: taking the larger one of PyPI."
endif
	$(PIP) install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
