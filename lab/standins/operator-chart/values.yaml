---
# Upstream's defaults, but for the images.
image: registry.lab/standin:1
nfd: {enabled: true}
driver: {enabled: true}
toolkit: {enabled: true}
cdi: {enabled: true}
mig: {strategy: single}
daemonsets:
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
devicePlugin:
  enabled: true
  config: {name: "", default: ""}
gfd: {enabled: true}
migManager:
  enabled: true
  config: {name: "", default: all-disabled}
node-feature-discovery:
  image: {repository: registry.lab/standin-nfd, tag: "1"}
