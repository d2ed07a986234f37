---
requires_ansible: ">=2.19.0"
plugin_routing:
  modules:
    gpu_burn_in: &internal
      tombstone:
        removal_version: 0.2.0
        warning_text: It was an internal step. Use the collection's playbooks and roles.
    gpu_discover: *internal
    gpu_intent: *internal
    gpu_kubeconfig: *internal
    gpu_maintain: *internal
    gpu_plan: *internal
    gpu_plugin: *internal
    gpu_repair: *internal
    gpu_roll: *internal
    gpu_stop: *internal
    gpu_uninstall: *internal
    gpu_validate: *internal
    package_repositories: *internal
