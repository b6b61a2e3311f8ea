name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # On Ubuntu itself, apt's Chromium is only a stub for a snap.
    container:
      image: python:3.12-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v4
      - name: Let git read a checkout that another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
      - run: make wheel package
      - uses: actions/upload-artifact@v4
        with:
          name: onnxtune
          if-no-files-found: error
          path: |
            dist/*.whl
            build/onnxtune-*.tar.gz
