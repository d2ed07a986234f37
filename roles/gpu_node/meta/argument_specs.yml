---
argument_specs:
  main:
    short_description: Give each host its driver, container toolkit, MIG layout and RDMA
    description:
      - >-
        On its own the role knows no cluster, so it drains no node. On nodes that run jobs, use the playbook
        C(gpufleet.cluster.site).
      - >-
        Multi-Instance GPU (MIG) divides one card into instances that each have their own memory. The variables of this
        role are shared by the other roles and by the playbooks.
    examples: |
      - name: Prepare the hosts, and leave the cluster for later
        hosts: gpu_nodes
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.cluster.gpu_node
    options:
      gpu_stack:
        description: >-
          What offers the node's cards to Kubernetes. `plugin` is NVIDIA's device plugin, `operator` is a GPU Operator that
          the cluster already has, and `dra` is NVIDIA's driver for Dynamic Resource Allocation.
        type: str
        default: plugin
      gpu_replicas:
        description: >-
          How many pods may share each GPU or MIG instance, from 1 to 1000.
          It may also be a map from `gpu` or a MIG profile to a number.
        type: raw
        default: 1
      gpu_sharing:
        description: How the replicas share a GPU, `time-slicing` or `mps`.
        type: str
        default: time-slicing
      gpu_mig:
        description: >-
          `all-disabled`, `all-enabled`, `all-balanced`, `all-PROFILE`, a map of profile to count, a list of per-GPU
          entries, or a name in `nvidia_mig_config_file`. Unset leaves MIG as it is.
        type: raw
      gpu_mig_strategy:
        description: The plugin's strategy, `none`, `single` or `mixed`. Unset means `mixed` where MIG is on, else `none`.
        type: str
      gpu_count:
        description: How many cards the node must have. Set it to catch a card that has left the PCI bus.
        type: raw
      gpu_discover_output:
        description: The file on the controller to which `discover.yml` writes an inventory. It must not exist yet.
        type: str
      gpu_allow_disruption:
        description: Consent to evict pods, reboot, change a driver in use or destroy MIG instances.
        type: bool
        default: false
      gpu_skip_unconsented:
        description: >-
          Have `site.yml` skip each host whose change needs `gpu_allow_disruption` and lacks it, and change the others.
          Otherwise such a host stops the whole run.
        type: bool
        default: false
      gpu_isolation:
        description: >-
          Keep a pod from seeing GPUs that it did not ask for. Unset means true, except under the GPU Operator, where it
          leaves the toolkit as it is.
        type: bool
      gpu_cdi:
        description: >-
          Have the plugin hand GPUs to the container runtime through CDI. Unset uses CDI where the node's software allows
          it, true refuses a node where it does not, and false does without.
        type: bool
      gpu_proxy:
        description: The proxy through which a node fetches keys and packages, like `http://proxy.example.com:3128`.
        type: str
      gpu_no_proxy:
        description: The hosts that a node reaches without `gpu_proxy`, separated by commas.
        type: str
      gpu_kubeconfig:
        description: >-
          A kubeconfig on the controller. Unset means `$KUBECONFIG`; without that or a context, the kubeconfig of the
          first host in `control_plane`, `kube_control_plane` or `server`; and otherwise `~/.kube/config`.
        type: path
      gpu_kube_context:
        description: The context to use in `gpu_kubeconfig`. Unset means its current one.
        type: str
      gpu_node_name:
        description: The host's Node. Unset finds it by boot id or machine id, whatever its name.
        type: str
      gpu_out_of_service:
        description: >-
          Why the host is out of service, such as a ticket. No playbook connects to it or changes it, and it neither blocks
          nor fails a run.
        type: raw
      gpu_roll_batch:
        description: >-
          How many GPU nodes may be out of service at a time. The nodes of one job count as one. Nodes that an earlier run
          left out count too, and so do those that are not Ready, unless you have cordoned them.
        type: int
        default: 1
      gpu_roll_job_test:
        description: >-
          Run the job test on each node of a roll, before its change and after. One that is then wrong or slower stops the
          roll.
        type: bool
        default: false
      gpu_roll_max_together:
        description: The most nodes that may take one turn together because they share jobs. A larger turn is refused.
        type: int
        default: 16
      gpu_roll_until:
        description: >-
          A time of day or a timestamp, such as `"05:00"` or `"2027-01-31 05:00 Europe/Berlin"`. No node's turn starts after
          it, and a wait for jobs ends at it.
        type: raw
      gpu_drain:
        description: >-
          What a roll does about a node's GPU pods. `evict` evicts them, `wait` cordons the node and lets them end, and
          `idle-only` leaves a busy node for a later run.
        type: str
        default: evict
      gpu_drain_timeout:
        description: "Seconds that evicting a node's pods may take, or waiting for them under `gpu_drain: wait`. At most 30 days."
        type: int
        default: 600
      gpu_roll_before:
        description: A file of tasks, on the controller, that a roll runs for each node before it cordons the node.
        type: path
      gpu_roll_after:
        description: A file of tasks, on the controller, that a roll runs for each node just before it uncordons the node.
        type: path
      gpu_change_log:
        description: >-
          A file on the controller that gets one JSON line for each node that a run changes, or `false` for none. Unset means
          `gpufleet/changes.jsonl` in `$XDG_STATE_HOME`, or else in `~/.local/state`.
        type: raw
      gpu_change_reason:
        description: Any text, such as a ticket's number, for the change log and the Events of the Nodes that a run changes.
        type: str
      gpu_plan_report_json:
        description: A file on the controller to which the plan is written as JSON, in check mode too.
        type: path
      gpu_fail_on_drift:
        description: Have a preview, which is a run with `--check`, fail if it finds anything to change.
        type: bool
        default: false
      gpu_maintenance:
        description: What `maintain.yml` does, `reboot`, `patch`, `out`, `in` or `renew-certificates`.
        type: str
      gpu_maintenance_if_needed:
        description: Have `maintain.yml` reboot only the nodes where a kernel, a driver, a package or a card waits for it.
        type: bool
        default: false
      gpu_maintenance_reason:
        description: Why `maintain.yml` takes the node out. It shows on the Node, in plans and in validation.
        type: str
      gpu_repair_burn_in:
        description: Have `repair.yml` lift a fence only after the node's cards have also passed a burn-in.
        type: bool
        default: false
      gpu_repair_max_sick_percent:
        description: >-
          If more than this percentage of the GPU nodes look sick, `repair.yml` fences and repairs none of them. The
          limit does not apply when only one node is sick.
        type: int
        default: 50
      gpu_repair_repeat_days:
        description: Days after a repair within which the same fault keeps the node fenced for a person to look at.
        type: int
        default: 7
      gpu_burn_in_dcgm_level:
        description: >-
          For `burn_in.yml`, the level of `dcgmi diag`, from 1 to 4, or 0 for none. Unset means 2 on the hosts that have
          `dcgmi`. Once it is set, a host without `dcgmi` is not measured.
        type: int
      gpu_burn_in_install_dcgm:
        description: Have `burn_in.yml` install DCGM, from the repositories that each host already has. It stays installed.
        type: bool
        default: false
      gpu_burn_in_timeout:
        description: Seconds without progress, after which `burn_in.yml` takes the quick test of a card for hung.
        type: int
        default: 90
      gpu_reboot_timeout:
        description: Seconds that a reboot may take.
        type: int
        default: 1200
      gpu_claim_timeout:
        description: Seconds after its last step for which a killed run's Lease keeps other runs out of the cluster.
        type: int
        default: 1800
      gpu_smi_timeout:
        description: Seconds after which nvidia-smi counts as hung, when facts are read.
        type: int
        default: 60
      gpu_uninstall_packages:
        description: Whether `uninstall.yml` also removes the driver and toolkit packages that the collection installed.
        type: bool
        default: false
      gpu_uninstall_leave_cluster:
        description: Whether `uninstall.yml` also takes the node out of a cluster that the collection made.
        type: bool
        default: false
      gpu_collect_output:
        description: The file on the controller that `collect.yml` writes. Unset means `gpufleet-bundle-DATE-TIME.tar.gz`.
        type: path
      gpu_collect_anonymous:
        description: Have `collect.yml` replace host names, addresses and serials throughout its bundle.
        type: bool
        default: false
      gpu_collect_bug_report:
        description: Have `collect.yml` and `repair.yml` add the report of `nvidia-bug-report.sh` to their bundles.
        type: bool
        default: false
