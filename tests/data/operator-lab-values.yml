---
# What NVIDIA's own GPU Operator needs in the lab: its one image, and no test that needs a real card.
operator: {repository: registry.lab, image: standin, version: "1", upgradeCRD: false}
validator:
  repository: registry.lab
  image: standin
  version: "1"
  driver: {env: [{name: DISABLE_DEV_CHAR_SYMLINK_CREATION, value: "true"}]}
  cuda: {env: [{name: WITH_WORKLOAD, value: "false"}]}
devicePlugin:
  repository: registry.lab
  image: standin
  version: "1"
  env: [{name: PASS_DEVICE_SPECS, value: "false"}]  # the lab's device files are plain files
gfd: {repository: registry.lab, image: standin, version: "1"}
migManager: {repository: registry.lab, image: standin, version: "1"}
dcgmExporter: {enabled: false}
node-feature-discovery: {image: {repository: registry.lab/standin-nfd, tag: "1"}}
