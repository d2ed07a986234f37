"""Clusters rebuilt from public reports. The right answers are model-labelled, from each thread."""

from support.gpu_stacks import GPU, WORKING, Stack, container, crashing, gfd_labels, never_started, requires

GKE = {"cloud.google.com/gke-accelerator": "nvidia-l4"}


def test_nfd_s_worker_tolerates_another_value_of_the_taint():
    """github.com/NVIDIA/k8s-device-plugin/issues/1934"""
    stack = Stack()
    stack.node(taints={GPU: "true"})
    affinity = requires("feature.node.kubernetes.io/pci-10de.present", "In", "true")
    stack.static_plugin(affinity=affinity, tolerations=[{"key": GPU, "operator": "Exists"}])
    stack.workload("nfd", container("worker", command=["nfd-worker"]), tolerations=[{"key": GPU, "value": "present"}])
    error = stack.error()
    assert error.id == "gfd.nfd-worker-down"
    assert f"does not tolerate the taint {GPU}" in error.message


def test_a_node_group_s_taint_keeps_the_plugin_off_an_unlabelled_eks_node():
    """github.com/nebari-dev/nebari/issues/3074"""
    stack = Stack()
    stack.node(labels={"node.kubernetes.io/instance-type": "g4dn.xlarge"}, taints={"dedicated": "user"})
    stack.static_plugin()
    assert stack.error().id == "plugin.taint"


def test_bottlerocket_s_own_plugin_did_not_start():
    """github.com/bottlerocket-os/bottlerocket/issues/3132"""
    stack = Stack()
    stack.node(offers=0, osImage="Bottlerocket OS 1.14.0 (aws-k8s-1.24-nvidia)")
    error = stack.error()
    assert error.message == "the plugin that comes with Bottlerocket offers no GPU"
    assert "Restart that service" in error.next


def test_gke_made_a_node_with_the_driver_s_installation_turned_off():
    """github.com/GoogleCloudPlatform/container-engine-accelerators/issues/407"""
    stack, installer = Stack(), "nvidia-driver-installer"
    stack.node(labels=GKE)
    pod = stack.place(stack.google_plugin(init=[installer, "partition-gpus"]), states={installer: WORKING})
    stack.says(
        pod, installer, "GPU driver auto installation is disabled.\nWaiting for GPU driver libraries to be available."
    )
    error = stack.error()
    assert installer in error.message
    assert "gpu-driver-version" in error.next


def test_google_s_driver_installer_crashes_while_its_plugin_runs():
    """github.com/GoogleCloudPlatform/container-engine-accelerators/issues/104"""
    stack, installer = Stack(), "nvidia-driver-installer"
    stack.node(labels=GKE)
    stack.place(stack.google_plugin())
    stack.place(
        stack.workload(installer, container("pause"), init=[installer]), states={installer: crashing(exitCode=32)}
    )
    error = stack.error()
    assert (error.id, error.message) == ("driver.pod-down", f"the driver pod keeps crashing: {installer} exits with 32")


def test_hami_s_node_lacks_the_label_that_its_plugin_selects():
    """github.com/Project-HAMi/HAMi/issues/2280, on a node that NFD has labelled."""
    stack = Stack()
    stack.node(labels={"feature.node.kubernetes.io/pci-10de.present": "true"})
    stack.hami()
    assert stack.error().message.endswith("needs the label gpu=on")


def test_hami_and_the_operator_s_plugin_share_a_node():
    """github.com/Project-HAMi/HAMi/issues/2076"""
    stack = Stack()
    stack.operator(stack.node(offers=10, labels={"gpu": "on", **gfd_labels(1)}))
    stack.place(stack.hami())
    error = stack.error()
    assert error.id == "plugin.duplicate"
    assert "devicePlugin.enabled=false" in error.next


def test_hami_in_place_of_the_operator_s_plugin_is_sound():
    """github.com/ld-singh/ai-factory-ops-lab/issues/31"""
    stack = Stack()
    stack.operator(
        stack.node(offers=10, labels={"gpu": "on", **gfd_labels(1)}), ("driver", "toolkit", "validator", "gfd")
    )
    stack.place(stack.hami())
    assert list(stack.findings()) == ["plugin.not-checked"]


def test_the_operator_left_a_node_paused_for_a_driver_upgrade():
    """github.com/NVIDIA/gpu-operator/issues/316"""
    stack = Stack()
    node = stack.node()
    stack.operator(node, toolkit=None, validator=None, plugin=None, gfd=None)
    labels = node["metadata"]["labels"]
    labels |= {key: "paused-for-driver-upgrade" for key in labels if ".deploy." in key}
    assert stack.error().id == "operator.paused"


def test_the_operator_waits_for_a_driver_that_the_host_does_not_have():
    """github.com/NVIDIA/gpu-operator/issues/487, in a later comment"""
    stack, waits = Stack(), {"toolkit-validation": WORKING}
    parts = ("validator", "plugin", "gfd")
    pods = stack.operator(stack.node(), parts, validator={"driver-validation": WORKING}, plugin=waits, gfd=waits)
    stack.says(pods["validator"], "driver-validation", "chroot: failed to run command 'nvidia-smi': No such file")
    error = stack.error()
    assert error.id == "operator.no-driver"
    assert "driver.enabled=true" in error.next


def test_the_toolkit_finds_no_containerd_program_on_k3s():
    """github.com/NVIDIA/gpu-operator/issues/1109"""
    stack, waits, name = Stack(), {"toolkit-validation": WORKING}, "nvidia-container-toolkit-ctr"
    node = stack.node(kubeletVersion="v1.30.5+k3s1")
    pods = stack.operator(node, toolkit={name: crashing()}, validator=waits, plugin=waits, gfd=waits)
    line = "unable to load containerd config: failed to run command chroot [/host containerd config dump]: exit status"
    stack.says(pods["toolkit"], name, f'level=error msg="{line} 127"', previous=True)
    error = stack.error()
    assert (error.id, "config dump" in error.message) == ("toolkit.pod-down", True)
    assert "1.17.1" in error.next


def test_kubelet_has_dropped_a_plugin_that_registered_and_still_runs():
    """github.com/NVIDIA/k8s-device-plugin/issues/1228 and 1698"""
    stack = Stack()
    stack.node(offers=0, labels=gfd_labels(8))
    pod = stack.place(stack.static_plugin())
    stack.says(pod, "nvidia-device-plugin-ctr", f"Registered device plugin for '{GPU}' with Kubelet")
    error = stack.error()
    assert error.id == "plugin.not-registered"
    assert "Delete the node's plugin pod" in error.next and "restart kubelet" in error.next
    assert "runtimeClassName" not in error.next


def test_the_dra_driver_s_first_step_finds_no_library():
    """github.com/kubernetes-sigs/dra-driver-nvidia-gpu/issues/692"""
    stack = Stack()
    stack.node(labels={f"{GPU}.present": "true"})
    driver = stack.dra_driver()
    driver["spec"]["template"]["spec"]["initContainers"] = [container("init-container")]
    pod = stack.place(driver, states={"init-container": WORKING})
    found = "/driver-root (/ on host): nvidia-smi: '/driver-root/usr/bin/nvidia-smi', libnvidia-ml.so.1: not found, "
    stack.says(pod, "init-container", f"2026-01-01T11:59:00Z  {found}current contents: [bin etc usr].")
    error = stack.error()
    assert (error.id, "libnvidia-ml.so.1: not found" in error.message) == ("dra.pod-down", True)
    assert "nvidiaDriverRoot" in error.next and "/usr/lib64" in error.next


def test_every_job_fails_in_a_hook_that_the_node_s_toolkit_lacks():
    """github.com/kubernetes-sigs/dra-driver-nvidia-gpu/issues/568"""
    stack = Stack()
    stack.node(labels={f"{GPU}.present": "true"})
    stack.place(stack.dra_driver())
    stack.resource_slice(1)
    said = "error running createContainer hook #5: exit status 3, stderr: No help topic for 'disable-device-node'"
    spec = {"containers": [container("main")], "resourceClaims": [{"name": "gpu"}]}
    stack.bare_pod("job", spec, states={"main": never_started(said)})
    assert "Upgrade the container toolkit" in stack.findings()["workload.cannot-start"].next


def test_crun_tells_only_that_nvidia_s_hook_failed():
    """github.com/NVIDIA/gpu-operator/issues/1598"""
    stack, waits = Stack(), {"toolkit-validation": WORKING}
    said = "container create failed: error executing hook `/usr/local/nvidia/toolkit/nvidia-container-runtime-hook`"
    step = {"ready": False, "state": {"waiting": {"reason": "CreateContainerError", "message": said}}}
    stack.operator(stack.node(), validator={"toolkit-validation": step}, plugin=waits, gfd=waits)
    error = stack.error()
    assert (error.id, "error executing hook" in error.message) == ("operator.validator-down", True)
    assert "crun" in error.next and "runc" in error.next


def test_a_hook_of_the_toolkit_cannot_write_where_the_plugin_mounts_its_config():
    """github.com/NVIDIA/nvidia-container-toolkit/issues/2026"""
    stack = Stack()
    stack.node(offers=0)
    said = "createContainer hook #6: mkdirat etc/nvidia/nvidia-application-profiles-rc.d: read-only file system"
    stack.place(stack.static_plugin(), states={"nvidia-device-plugin-ctr": never_started(said)})
    assert "other than 1.20.0" in stack.error().next
