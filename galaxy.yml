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
  - burn_in.yml
  - collect.yml
  - collections
  - context
  - discover.yml
  - execution-environment.yml
  - fit.yml
  - inventory
  - job_test.yml
  - lab
  - maintain.yml
  - molecule
  - playbooks/collections
  - pyproject.toml
  - repair.yml
  - requirements-dev.txt
  - site.yml
  - tests
  - uninstall.yml
  - validate.yml
