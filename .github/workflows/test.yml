name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      CARGO_INCREMENTAL: "0"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
          cache: npm
      - uses: actions/cache@v4
        with:
          path: ~/.cache/wavemir
          key: tools-${{ runner.os }}-${{ hashFiles('tools/setup.sh', 'Cargo.lock') }}
          restore-keys: tools-${{ runner.os }}-
      - run: ./x test
