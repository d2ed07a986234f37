"""A second start of the same nodes takes the cluster that kubeadm formed, and nothing that happened after."""

from support.cluster import T4, get, on

from lab.cluster import kubectl


def test_a_second_start_has_the_same_cluster_as_it_was_when_new(lab):
    lab.start()
    identity = get("namespace", "kube-system")["metadata"]["uid"]
    kubectl("create", "namespace", "left-behind")
    on(T4, "touch /etc/left-behind")

    lab.start()

    assert get("namespace", "kube-system")["metadata"]["uid"] == identity
    assert "left-behind" not in kubectl("get", "namespaces") + on(T4, "ls /etc")
    assert on(T4, "pgrep --count kube-proxy") == "1"
