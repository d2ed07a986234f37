---
# `make docs` writes this file from meta/argument_specs.yml. A variable in a comment is unset by default.

# What offers the node's cards to Kubernetes. `plugin` is NVIDIA's device plugin, `operator` is a GPU Operator that the
# cluster already has, and `dra` is NVIDIA's driver for Dynamic Resource Allocation.
gpu_stack: plugin

# How many pods may share each GPU or MIG instance, from 1 to 1000. It may also be a map from `gpu` or a MIG profile to
# a number.
gpu_replicas: 1

# How the replicas share a GPU, `time-slicing` or `mps`.
gpu_sharing: time-slicing

# `all-disabled`, `all-enabled`, `all-balanced`, `all-PROFILE`, a map of profile to count, a list of per-GPU entries, or
# a name in `nvidia_mig_config_file`. Unset leaves MIG as it is.
# gpu_mig:

# The plugin's strategy, `none`, `single` or `mixed`. Unset means `mixed` where MIG is on, else `none`.
# gpu_mig_strategy:

# How many cards the node must have. Set it to catch a card that has left the PCI bus.
# gpu_count:

# The file on the controller to which `discover.yml` writes an inventory. It must not exist yet.
# gpu_discover_output:

# Consent to evict pods, reboot, change a driver in use or destroy MIG instances.
gpu_allow_disruption: false

# Have `site.yml` skip each host whose change needs `gpu_allow_disruption` and lacks it, and change the others.
# Otherwise such a host stops the whole run.
gpu_skip_unconsented: false

# Keep a pod from seeing GPUs that it did not ask for. Unset means true, except under the GPU Operator, where it leaves
# the toolkit as it is.
# gpu_isolation:

# Have the plugin hand GPUs to the container runtime through CDI. Unset uses CDI where the node's software allows it,
# true refuses a node where it does not, and false does without.
# gpu_cdi:

# The proxy through which a node fetches keys and packages, like `http://proxy.example.com:3128`.
# gpu_proxy:

# The hosts that a node reaches without `gpu_proxy`, separated by commas.
# gpu_no_proxy:

# A kubeconfig on the controller. Unset means `$KUBECONFIG`; without that or a context, the kubeconfig of the first host
# in `control_plane`, `kube_control_plane` or `server`; and otherwise `~/.kube/config`.
# gpu_kubeconfig:

# The context to use in `gpu_kubeconfig`. Unset means its current one.
# gpu_kube_context:

# The host's Node. Unset finds it by boot id or machine id, whatever its name.
# gpu_node_name:

# Why the host is out of service, such as a ticket. No playbook connects to it or changes it, and it neither blocks nor
# fails a run.
# gpu_out_of_service:

# How many GPU nodes may be out of service at a time. The nodes of one job count as one. Nodes that an earlier run left
# out count too, and so do those that are not Ready, unless you have cordoned them.
gpu_roll_batch: 1

# Run the job test on each node of a roll, before its change and after. One that is then wrong or slower stops the roll.
gpu_roll_job_test: false

# The most nodes that may take one turn together because they share jobs. A larger turn is refused.
gpu_roll_max_together: 16

# A time of day or a timestamp, such as `"05:00"` or `"2027-01-31 05:00 Europe/Berlin"`. No node's turn starts after it,
# and a wait for jobs ends at it.
# gpu_roll_until:

# What a roll does about a node's GPU pods. `evict` evicts them, `wait` cordons the node and lets them end, and
# `idle-only` leaves a busy node for a later run.
gpu_drain: evict

# Seconds that evicting a node's pods may take, or waiting for them under `gpu_drain: wait`. At most 30 days.
gpu_drain_timeout: 600

# A file of tasks, on the controller, that a roll runs for each node before it cordons the node.
# gpu_roll_before:

# A file of tasks, on the controller, that a roll runs for each node just before it uncordons the node.
# gpu_roll_after:

# A file on the controller that gets one JSON line for each node that a run changes, or `false` for none. Unset means
# `gpufleet/changes.jsonl` in `$XDG_STATE_HOME`, or else in `~/.local/state`.
# gpu_change_log:

# Any text, such as a ticket's number, for the change log and the Events of the Nodes that a run changes.
# gpu_change_reason:

# A file on the controller to which the plan is written as JSON, in check mode too.
# gpu_plan_report_json:

# Have a preview, which is a run with `--check`, fail if it finds anything to change.
gpu_fail_on_drift: false

# What `maintain.yml` does, `reboot`, `patch`, `out`, `in` or `renew-certificates`.
# gpu_maintenance:

# Have `maintain.yml` reboot only the nodes where a kernel, a driver, a package or a card waits for it.
gpu_maintenance_if_needed: false

# Why `maintain.yml` takes the node out. It shows on the Node, in plans and in validation.
# gpu_maintenance_reason:

# Have `repair.yml` lift a fence only after the node's cards have also passed a burn-in.
gpu_repair_burn_in: false

# If more than this percentage of the GPU nodes look sick, `repair.yml` fences and repairs none of them. The limit does
# not apply when only one node is sick.
gpu_repair_max_sick_percent: 50

# Days after a repair within which the same fault keeps the node fenced for a person to look at.
gpu_repair_repeat_days: 7

# For `burn_in.yml`, the level of `dcgmi diag`, from 1 to 4, or 0 for none. Unset means 2 on the hosts that have
# `dcgmi`. Once it is set, a host without `dcgmi` is not measured.
# gpu_burn_in_dcgm_level:

# Have `burn_in.yml` install DCGM, from the repositories that each host already has. It stays installed.
gpu_burn_in_install_dcgm: false

# Seconds without progress, after which `burn_in.yml` takes the quick test of a card for hung.
gpu_burn_in_timeout: 90

# Seconds that a reboot may take.
gpu_reboot_timeout: 1200

# Seconds after its last step for which a killed run's Lease keeps other runs out of the cluster.
gpu_claim_timeout: 1800

# Seconds after which nvidia-smi counts as hung, when facts are read.
gpu_smi_timeout: 60

# Whether `uninstall.yml` also removes the driver and toolkit packages that the collection installed.
gpu_uninstall_packages: false

# Whether `uninstall.yml` also takes the node out of a cluster that the collection made.
gpu_uninstall_leave_cluster: false

# The file on the controller that `collect.yml` writes. Unset means `gpufleet-bundle-DATE-TIME.tar.gz`.
# gpu_collect_output:

# Have `collect.yml` replace host names, addresses and serials throughout its bundle.
gpu_collect_anonymous: false

# Have `collect.yml` and `repair.yml` add the report of `nvidia-bug-report.sh` to their bundles.
gpu_collect_bug_report: false
