name: installers

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # A build runs only where the C library is at least as new as the one it was built on.
          - { os: ubuntu-24.04, container: "python:3.11-bookworm" }
          - { os: windows-2022 }
          - { os: macos-15 }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        if: runner.os != 'Linux'
        with:
          python-version: "3.13"

      - name: Install Qt's libraries and the CPU build of torch
        if: runner.os == 'Linux'
        run: |
          sh packaging/linux/system-libraries.sh
          pip install --no-deps --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu torch

      - name: Build the application
        run: |
          pip install --constraint constraints.txt --editable . pyinstaller
          pyinstaller --noconfirm packaging/boldscope.spec

      - name: Try it
        run: python packaging/smoke.py dist/boldscope/boldscope

      - name: Wrap it for Linux
        if: runner.os == 'Linux'
        run: sh packaging/linux/package.sh

      - name: Wrap it for Windows
        if: runner.os == 'Windows'
        run: |
          version=$(python -c "import ml_core; print(ml_core.__version__)")
          makensis -NOCD "-DVERSION=$version" '-DAPP=dist\boldscope' packaging/windows/boldscope.nsi

      - name: Wrap it for macOS
        if: runner.os == 'macOS'
        run: sh packaging/macos/dmg.sh

      - uses: actions/upload-artifact@v4
        with:
          name: boldscope-${{ matrix.os }}
          if-no-files-found: error
          compression-level: 0
          path: |
            dist/*.deb
            dist/*.tar.xz
            dist/*-setup.exe
            dist/*.dmg
