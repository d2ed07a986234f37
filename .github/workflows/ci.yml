---
# The make targets of .ci/run. This file has passed actionlint, and has never run on GitHub.
name: CI

"on":
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  unit:
    name: Lint and unit tests, without root
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make lint unit

  test-all:
    name: Everything, as root on Debian
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: debian:12
      # The lab's nodes need namespaces and mounts, and an overlay cannot be written on the container's own.
      options: --privileged --init
      volumes:
        - /var/cache
        - /var/lib
    steps:
      - run: apt-get update && apt-get install -y ca-certificates git make python3
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make test-all
      - run: make down
        if: always()
