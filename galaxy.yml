---
namespace: gpufleet
name: cluster
version: 0.2.0
readme: README.md
description: Provision NVIDIA GPU nodes for Kubernetes, and prove that each one offers what it must.
authors:
  - gpufleet.cluster maintainers
# Galaxy requires this key, and the project has no public address. Put the address here before an upload.
repository: unpublished
license:
  - Apache-2.0
tags: [infrastructure, linux, kubernetes, nvidia, gpu]
build_ignore:
  - ".*"
  - "*.html"
  - "*.ini"
  - "*.tar.gz"
  - CONTRIBUTING.md
  - Makefile
  - ansible.cfg
  - benchmarks
  - collections
  - context
  - execution-environment.yml
  - fit.yml
  - inventory
  - job_test.yml
  - lab
  - molecule
  - pyproject.toml
  - requirements-dev.txt
  - site.yml
  - tests
  - uninstall.yml
  - validate.yml
  - collect.yml
