# Builds the packages of every platform for a tag, and attaches them to a draft release. It publishes to no registry.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  packages:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Install the Rust that Cargo.toml names
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml | tr -d '\r')
          rustup toolchain install "$version" --profile minimal
          rustup default "$version"
      - run: packaging/build packages
      - name: Run the main job from the wheel
        run: |
          python -m pip install packages/*.whl
          threadkeep script protocol/examples/tour.rpc
      - name: Check that a tag names the version
        if: github.ref_type == 'tag'
        run: test "$(threadkeep --version | tr -d '\r')" = "threadkeep ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: packages

  release:
    if: github.ref_type == 'tag'
    needs: packages
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      # Each runner packs the npm client too. Merging their folders at once could mix two of those copies.
      - uses: actions/download-artifact@v5
        with:
          path: by-runner
      - name: Gather the packages
        run: |
          mkdir packages
          for folder in by-runner/windows-* by-runner/macos-* by-runner/ubuntu-*; do cp "$folder"/* packages; done
          cd packages
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --repo "$GITHUB_REPOSITORY" packages/*
        env:
          GH_TOKEN: ${{ github.token }}
