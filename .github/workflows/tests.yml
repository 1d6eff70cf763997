name: Quick tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11"]
        include:
          - { os: ubuntu-24.04-arm, python: "3.14" }
    env:
      BOLTVOICE_HOME: ${{ github.workspace }}/.boltvoice
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - uses: actions/cache@v5
        with:
          path: .boltvoice/models
          key: models-${{ matrix.os }}-${{ hashFiles('src/boltvoice/models/*.py', 'src/boltvoice/speech/**/*.py') }}
          restore-keys: models-${{ matrix.os }}-
      - run: python -m pip install -e ".[test]"
      - run: python -m pytest -m "not slow"
