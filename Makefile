PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip
READY := .venv/installed
TORCH := $(shell grep '^torch==' constraints.txt)
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint bench models app smoke dist system-libraries

run: $(READY) system-libraries
	$(BIN)/python main.py --demo --classify

test: $(READY) system-libraries
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY) system-libraries
	$(BIN)/python -m benchmarks $(ONLY)

models: $(READY)
	sh packaging/train-models.sh "$(BIN)/python main.py" ../shared/data build/models

app: $(READY) system-libraries
	$(BIN)/pyinstaller --noconfirm --log-level WARN packaging/boldscope.spec

smoke: app
	$(BIN)/python packaging/smoke.py dist/boldscope/boldscope

dist: smoke
ifeq ($(shell uname),Darwin)
	sh packaging/macos/dmg.sh
else
	sh packaging/linux/package.sh
endif

system-libraries:
	@sh packaging/linux/system-libraries.sh

# On Linux, PyPI's torch brings gigabytes of CUDA.
$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
ifeq ($(shell uname),Linux)
	$(PIP) show --quiet torch 2>/dev/null \
	  || $(PIP) install --quiet --no-deps $(TORCH)+cpu 2>/dev/null \
	  || $(PIP) install --no-deps --index-url https://download.pytorch.org/whl/cpu $(TORCH)+cpu
endif
	$(PIP) install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
