---
# It stays Pending on a node with four cards, because the master's GPU makes five. Ask fit.yml:
#   ansible-playbook fit.yml -i inventory -e gpu_fit_manifest=examples/pytorch-job.yml
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: train
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template:
        spec:
          containers:
            - name: pytorch
              image: registry.example.com/train:1
              resources:
                limits: {nvidia.com/gpu: 1}
    Worker:
      replicas: 1
      template:
        spec:
          containers:
            - name: pytorch
              image: registry.example.com/train:1
              resources:
                limits: {nvidia.com/gpu: 4}
