"""Findings about GPUs that are sound and sit idle."""

from .entry import Entry, Section

IDLE = Section(
    "GPUs that sit idle",
    {
        "idle.hidden-on-node": Entry(
            "An environment file on the node sets `CUDA_VISIBLE_DEVICES` to nothing, to a word like `NoDevFiles`, or "
            "to a GPU that the node lacks.",
            "Remove that line from the file.",
            "warning",
        ),
        "idle.hidden-in-pod": Entry(
            "A container that was given GPUs hides some or all of them with `CUDA_VISIBLE_DEVICES`.",
            "Remove the variable from the pod's spec: a container sees only its own GPUs, numbered from 0.",
            "warning",
        ),
        "idle.no-runtime-class": Entry(
            "A running pod holds a GPU and names no RuntimeClass, on a node whose device plugin needs one. Unless "
            "NVIDIA's runtime is the node's default, the pod sees no GPU.",
            "Add the plugin's `runtimeClassName` to the pod's spec, and start the pod again.",
            "warning",
        ),
        "idle.cuda-missing": Entry(
            "`CUDA_HOME` or `LD_LIBRARY_PATH` names a CUDA that is not installed.",
            "Point the variable at a CUDA that is installed, or remove it.",
            "warning",
        ),
        "idle.cuda-too-new-for-card": Entry(
            "The node's environment names a CUDA that no longer supports its card, as CUDA 13 dropped all cards "
            "before Turing.",
            "Use an older CUDA.",
            "warning",
        ),
        "idle.cuda-too-new-for-driver": Entry(
            "The node's environment names a CUDA whose major release is above the driver's, and its `compat` folder "
            "is not on the library path.",
            "Use an older CUDA, or a newer driver.",
            "warning",
        ),
        "idle.memory-held": Entry(
            "A pod's process holds memory on a GPU that was at 0% use in five samples over two seconds.",
            "Unless the process is waiting for work, check that it computes on the GPU, or stop it.",
            "warning",
        ),
        "idle.outside-kubernetes": Entry(
            "A compute process that is in no pod holds a GPU, which the scheduler cannot see.",
            "Stop the process or run it in a pod, or a job will get a GPU that is already taken.",
            "warning",
        ),
        "idle.exclusive-mode": Entry(
            "A time-sliced GPU is in a compute mode that lets only one process in.",
            "Run `nvidia-smi -c DEFAULT` on the node.",
            "warning",
        ),
        "idle.compute-prohibited": Entry(
            "A GPU is in a compute mode that lets no process in.",
            "Run `nvidia-smi -c DEFAULT` on the node.",
            "warning",
        ),
    },
    notes="""
The environment files are `environment`, `environment.d/*.conf`, `profile`, `bash.bashrc`, `bashrc` and `profile.d/*.sh`
in `/etc`. They are read, never run, and only those three variables are taken from them. Indented lines and values that
a command computes are skipped, and so are a pod's `envFrom` and `valueFrom`. GPUs in MIG mode tell no utilisation, so
`idle.memory-held` does not cover them.
""",
)
