---
# `make docs` writes this file from meta/argument_specs.yml. A variable in a comment is unset by default.

# A mig-parted config file on the controller. `gpu_mig` then selects one of its names.
# nvidia_mig_config_file:

# The role also reads these shared variables. Their defaults are in the role that has them.

# How many pods may share each GPU or MIG instance, from 1 to 1000. It may also be a map from `gpu` or a MIG profile to
# a number.
# gpu_replicas: 1

# `all-disabled`, `all-enabled`, `all-balanced`, `all-PROFILE`, a map of profile to count, a list of per-GPU entries, or
# a name in `nvidia_mig_config_file`. Unset leaves MIG as it is.
# gpu_mig:

# Consent to evict pods, reboot, change a driver in use or destroy MIG instances.
# gpu_allow_disruption: false
