---
# yamllint disable rule:line-length
# Lines in the forms that the programs print, under the entry that must explain each. Model-labelled.
faulty:
  driver-mismatch:
    - "Failed to initialize NVML: Driver/library version mismatch"
    - "error running hook #0: exit status 1, stderr: nvidia-container-cli: initialization error: nvml error: driver/library version mismatch: unknown"
    - "E0101 10:00:00.1 1 factory.go:93] Failed to initialize NVML: ERROR_LIB_RM_VERSION_MISMATCH."
  driver-not-loaded:
    - "nvidia-container-cli: initialization error: nvml error: driver not loaded: unknown"
    - "error modifying OCI spec: failed to generate CDI spec: failed to initialize NVML: Driver Not Loaded"
  gpu-lost:
    - "error starting plugins: error visiting device: error getting device handle for index '3': Unknown Error"
    - "nvidia-container-cli: detection error: nvml error: gpu is lost"
    - "nvidia-container-cli: detection error: nvml error: unknown error: unknown"
    - "failed to start GPU device manager: failed to get the device handle for index 2: Unknown Error"
  gpu-needs-reset: ["error building GPU device map: error checking if MIG is enabled on GPU: GPU requires reset"]
  driver-hangs: ["stderr: nvidia-container-cli.real: initialization error: driver rpc error: timed out: unknown"]
  inforom: ["| NVIDIA-SMI 470.82.01    Driver Version: 470.82.01 |\nWARNING: infoROM is corrupted at gpu 0000:0B:00.0"]
  power-cable: ["nvml init failed: ERROR_INSUFFICIENT_POWER"]
  device-access-lost: ["Failed to initialize NVML: Unknown Error", "nvml Init err: ERROR_UNKNOWN"]
  device-access-denied: ["Failed to initialize NVML: Insufficient Permissions"]
  driver-too-old-for-program: ["nvidia-device-plugin: symbol lookup error: nvidia-device-plugin: undefined symbol: nvmlDeviceGetGpuFabricInfo"]
  fabric-manager: ["Failed to allocate device vector A (error code system not yet initialized)!\n[Vector addition of 50000 elements]"]
  fabric-manager-version: ["fabric manager NVIDIA GPU driver interface version 530.30.02 don't match with driver version 530.41.03."]
  cuda-forward-compatibility: ["Failed to allocate device vector A (error code forward compatibility was attempted on non supported HW)!"]
  cuda-driver-combination: ["Failed to allocate device vector A (error code system has unsupported display driver / cuda driver combination)!"]
  cuda-driver-too-old: ["Failed to allocate device vector A (error code CUDA driver version is insufficient for CUDA runtime version)!"]
  cuda-card-not-built-for: ["Failed to launch vectorAdd kernel (error code no kernel image is available for execution on the device)!"]
  cuda-busy:
    - "Failed to allocate device vector A (error code CUDA-capable device(s) is/are busy or unavailable)!"
    - "Failed to allocate device vector A (error code all CUDA-capable devices are busy or unavailable)!"
  cuda-no-device: ["Failed to allocate device vector A (error code no CUDA-capable device is detected)!"]
  cuda-cannot-start: ["Failed to allocate device vector A (error code initialization error)!"]
  secure-boot: ["modprobe: ERROR: could not insert 'nvidia': Key was rejected by service\nUnloading NVIDIA driver kernel modules..."]
  needs-open-modules: ["NVRM: installed in this system requires use of the NVIDIA open kernel modules."]
  needs-proprietary-modules: ["NVRM: installed in this system is not supported by open\nmodprobe: ERROR: could not insert 'nvidia': No such device"]
  nouveau: ["level=fatal msg=failed to unload nouveau driver: resource temporarily unavailable"]
  module-finds-no-card: ["modprobe: ERROR: could not insert 'nvidia': No such device"]
  no-devices: ["running command chroot with args [/run/nvidia/driver nvidia-smi]\nNo devices were found\ncommand failed, retrying after 5 seconds"]
  no-handler: ['Failed to create pod sandbox: rpc error: code = Unknown desc = failed to get sandbox runtime: no runtime for "nvidia" is configured']
  no-handler-in-crio-or-docker:
    - "Failed to create pod sandbox: failed to find runtime handler nvidia from runtime list map[crun:0xc0 runc:0xc1]"
    - 'Failed to create pod sandbox: rpc error: code = Unknown desc = RuntimeHandler "nvidia" not supported'
  runtime-program-missing:
    - "OCI runtime create failed: unable to retrieve OCI runtime error: fork/exec /usr/bin/nvidia-container-runtime: no such file or directory: unknown"
    - 'exec: "nvidia-container-runtime": executable file not found in $PATH'
  no-low-level-runtime: ["failed to create NVIDIA Container Runtime: error constructing low-level runtime: error locating runtime: no runtime binary found from candidate list: [runc crun]"]
  cgroup-driver: ['runc create failed: expected cgroupsPath to be of format "slice:prefix:name" for systemd cgroups']
  handler-is-not-nvidias:
    - 'OCI runtime create failed: exec: "nvidia-smi": executable file not found in $PATH: unknown'
    - 'level=info msg="Error: error validating toolkit installation: exec: \"nvidia-smi\": executable file not found in $PATH"'
  no-driver-on-host: ["nvidia-container-cli: initialization error: load library failed: libnvidia-ml.so.1: cannot open shared object file: no such file or directory: unknown"]
  cuda-too-new: ["nvidia-container-cli: requirement error: unsatisfied condition: cuda>=12.8, please update your driver to a newer version"]
  ldconfig-missing: ["nvidia-container-cli: ldcache error: open failed: /sbin/ldconfig.real: no such file or directory: unknown"]
  ldconfig-fails: ["stderr: Auto-detected mode as 'legacy'\nnvidia-container-cli: ldcache error: process /sbin/ldconfig terminated with signal 9"]
  cgroup-v2: ["nvidia-container-cli.real: container error: cgroup subsystem devices not found: unknown"]
  device-rules: ["nvidia-container-cli: mount error: failed to add device rules: unable to find any existing device filters attached to the cgroup"]
  persistenced-socket: ["failed to fulfil mount request: open /run/nvidia-persistenced/socket: no such file or directory"]
  stale-cdi-spec: ["failed to fulfil mount request: open /usr/lib/x86_64-linux-gnu/libEGL_nvidia.so.570.86.15: no such file or directory"]
  device-file-missing: ['failed to inject devices: failed to stat CDI host device "/dev/nvidia-uvm": no such file or directory']
  no-management-cdi-spec: ["error modifying OCI spec: failed to inject CDI devices: unresolvable CDI devices management.nvidia.com/gpu=all: unknown"]
  no-cdi-spec: ["CDI device injection failed: unresolvable CDI devices nvidia.com/gpu=all"]
  unknown-device: ["nvidia-container-cli: device error: GPU-1d2f: unknown device: unknown"]
  mig-monitor-unprivileged: ["error running hook: exit status 1, stdout: , stderr: cannot set MIG_MONITOR_DEVICES in non privileged container"]
  two-hooks: ["invoking the NVIDIA Container Runtime Hook directly (e.g. specifying the docker --gpus flag) is not supported."]
  toolkit-for-other-system: ["/usr/local/nvidia/toolkit/nvidia-container-cli.real: /lib64/libc.so.6: version `GLIBC_2.27' not found"]
  unknown-cdi-hook: ["error running createContainer hook #2: exit status 3, stdout: , stderr: No help topic for 'enable-cuda-compat'"]
  hook-failed: ["nvidia-container-cli: detection error: something new"]
  mig-permissions:
    - "error starting plugins: error visiting device: error getting device memory info: Insufficient Permissions"
    - "failed to get MIG profile name: error getting parent memory info: Insufficient Permissions"
  no-memory-size:
    - "error starting plugins: error building GPU device map: error getting device memory: Not Supported"
    - "error creating resource labeler: failed to get memory info for device: Not Supported"
  mig-without-instances: ["invalid MIG configuration: at least one device with migEnabled=true was not configured correctly: error visiting device: device 0 has no MIG devices configured"]
  mig-on-some-cards: ["error building device map from config.resources: all devices on the node must be configured with the same migEnabled value"]
  mig-profiles-differ: ["invalid MIG configuration: more than one MIG device type present on node"]
  mig-profile-unknown: ["error building MIG device map: MIG profile '1c.3g.20gb' does not match any resource patterns"]
  mig-capability-missing: ["error getting device paths: missing MIG GPU instance capability path: /proc/driver/nvidia/capabilities/gpu0/mig/gi1/access"]
  mps-with-mig:
    - "unable to validate flags: using --mig-strategy=mixed is not supported with MPS"
    - "failed to check MPS-capable: MPS sharing is not supported for mig devices"
  mps-too-many: ["invalid MPS configuration: invalid device maximum allowed replicas exceeded: 64 > 48"]
  mps-no-root: ["unable to validate flags: using MPS requires --mps-root to be specified"]
  mps-daemon-away: ["Failed to start plugin: error waiting for MPS daemon: error checking MPS daemon health: failed to send command to MPS daemon: exit status 1"]
  mps-program-missing: ['Failed to start MPS daemon: exec: "nvidia-cuda-mps-control": executable file not found in $PATH']
  mps-compute-mode: ["Failed to start MPS daemon: error setting compute mode EXCLUSIVE_PROCESS: error running nvidia-smi: exit status 3"]
  config-not-in-map: ["E0101 10:00:00.1 1 main.go:190] specified config config0 does not exist"]
  no-config-chosen: ["no config was set, no default was provided, and all fallbacks failed"]
  config-manager-finds-no-plugin: ["error finding pid: no process found"]
  too-few-replicas: ["unable to parse config file: error parsing config file: unmarshal error: number of replicas must be >= 2"]
  sharing-incomplete: ["unable to parse config file: error parsing config file: unmarshal error: no resources specified"]
  config-file-missing: ["unable to finalize config: unable to parse config file: error opening config file: open /config/a: no such file or directory"]
  config-invalid: ["unable to finalize config: unable to parse config file: error parsing config file: unknown version: v2"]
  cdi-without-nvml: ["unable to validate flags: CDI --device-list-strategy options are only supported on NVML-based systems"]
  option-invalid: ["unable to validate flags: invalid --device-id-strategy option: name", "flag provided but not defined: -mps-root"]
  driver-root: ["unable to create cdi spec file: failed to get CDI spec: failed to create discoverer for common entities: failed to locate libcuda.so"]
  inotify: ["failed to create FS watcher for /var/lib/kubelet/device-plugins/: couldn't initialize inotify: too many open files"]
  kubelet-socket: ["Could not register device plugin: context deadline exceeded"]
  socket-denied: ["Could not start device plugin for 'nvidia.com/gpu': listen unix /var/lib/kubelet/device-plugins/nvidia-gpu.sock: bind: permission denied"]
  xid:
    - "Registered device plugin for 'nvidia.com/gpu' with Kubelet\nXidCriticalError: Xid=79 on Device=GPU-ad; marking device as unhealthy."
    - "XidCriticalError: Xid=48 on Device=nvidia0, uuid=GPU-ad, the device will go unhealthy."
    - "XidCriticalError: Xid=48, All devices will go unhealthy."
  given-no-driver:
    - "Incompatible strategy detected auto\nIf this is a GPU node, did you configure the NVIDIA Container Toolkit?\nNo devices found. Waiting indefinitely."
    - "Failed to initialize NVML: could not load NVML library."
    - "failed to create resource manager: unsupported strategy auto"
  no-driver-discovered: ["error starting plugins: failed to construct resource managers: invalid device discovery strategy"]
  nothing-to-offer: ["I0101 10:00:00.3 1 main.go:381] No devices found. Waiting indefinitely."]
  containerd-socket: ["unable to restart containerd: unable to dial: dial unix /runtime/sock-dir/containerd.sock: connect: no such file or directory"]
  containerd-config-version: ["Error: unable to load config: unsupported config version: 3\nShutting Down"]
  toolkit-read-only: ["unable to install toolkit: mkdir /usr/local/nvidia/toolkit: read-only file system"]
  dev-char-links: ["Error: error validating driver installation: error creating symlink creator: failed to create NVIDIA device nodes"]
  no-package-repository: ["W: Failed to fetch InRelease  Temporary failure resolving 'archive.ubuntu.com'\nCould not resolve Linux kernel version"]
  rhel-entitlement: ["FATAL: failed to install elfutils-libel-devel. RHEL entitlement may be improperly deployed."]
  no-kernel-headers: ["Could not resolve Linux kernel version\nCould not unload NVIDIA driver kernel modules, driver is in use"]
  compiler-differs: ["cc: error: unrecognized command-line option '-ftrivial-auto-var-init=zero'\nmake: *** [Makefile:82: modules] Error 2"]
  driver-does-not-build: ["nv-mmap.c:324:9: error: implicit declaration of function\nmake[1]: *** [Makefile:234: __sub-make] Error 2"]
  driver-in-use: ["Could not unload NVIDIA driver kernel modules, driver is in use"]
  driver-on-host: ["level=fatal msg=driver is pre-installed on host"]
  no-mofed: ["level=info msg=Waiting for MOFED to be installed..."]
  vgpu-driver: ["cannot find match for compatible vgpu driver from available list"]
  not-bound-to-vfio: ["error validating vfio-pci driver installation: device not bound to 'vfio-pci'; device: 0000:3b:00.0 driver: ''"]
  plugin-offers-nothing: ["error validating plugin installation: GPU resources are not discovered by the node"]
  profiling-fails: ["Failed to watch metrics: Error watching fields: The third-party Profiling module returned an unrecoverable error"]
  profiling-unsupported: ["Error watching fields: This request is serviced by a module of DCGM that is not currently loaded"]
  exporter-unprivileged: ["Error watching fields: Host engine is running as non-root"]
  no-host-engine: ['level=ERROR msg="Failed to connect to remote hostengine"']
  metrics-list: ["could not find DCGM field; err: unknown ExporterCounter field 'DCGM_FI_NEW'"]
  dcgm-cannot-start: ["Error starting nv-hostengine: DCGM initialization error"]
  nfd-crds: ["failed to get NodeFeature object: the server could not find the requested resource (get nodefeatures.nfd.k8s-sigs.io n1)"]
  nfd-master-away: ["transport: Error while dialing dial tcp 10.105.174.41:8080: connect: connection refused"]
  forbidden: ['nodefeatures.nfd.k8s-sigs.io "a" is forbidden: User "system:serviceaccount:nvdp:default" cannot get resource "nodefeatures" in API group']
  api-away: ['failed to get NodeFeature object: Get "https://10.96.0.1:443/apis": dial tcp 10.96.0.1:443: i/o timeout']
  features-folder: ["error atomically writing file: mkdir /etc/kubernetes/node-feature-discovery/features.d/gfd-tmp: permission denied"]
  port-taken: ["listen tcp :9400: bind: address already in use"]
  wrong-architecture: ["exec /usr/bin/nvidia-device-plugin: exec format error"]
  old-cpu-model: ["Fatal glibc error: CPU does not support x86-64-v2"]
  volume-source-missing: ['MountVolume.SetUp failed for volume "available-configs" : configmap "time-slicing" not found']
  host-path-missing: ['MountVolume.SetUp failed for volume "driver-root" : hostPath type check failed: /run/nvidia/driver is not a directory']
  no-pod-network: ['Failed to create pod sandbox: failed to setup network for sandbox "ab": plugin type="calico" failed (add)']
  google-installs-no-driver: ["GPU driver auto installation is disabled."]
  google-waits-for-driver: ["nvidiaGPUManager.CheckDevicePaths() failed: stat /dev/nvidiactl: no such file or directory"]
  google-partitions-differ:
    - "failed to start mig device manager: Number of partitions (2) for GPU 0 does not match expected partition count (7)"
    - "Not all GPUs are partitioned as expected. Total number of GPUs: 2, number of partitioned GPUs: 1"
  google-partition-size: ["failed to start mig device manager: 1g.6gb is not a valid GPU partition size"]
  google-mps-away: ["failed to start GPU device manager: NVIDIA MPS is not running on this node: failed to health check NVIDIA MPS: exit status 1"]
  hami-no-memory-size:
    - "nvml get memory error ret=Not Supported\npanic: 0"
    - "GetMemoryInfo not supported for device GPU-ad (unified memory architecture) and PreConfiguredDeviceMemory not configured. Skipping this device."
  hami-node-config: ["readFromConfigFile err:invalid character '}' looking for beginning of object key string"]
  program-not-in-image: ['starting container process caused: exec: "gpu-feature-discovery": executable file not found in $PATH: unknown']
  cgroup-path: ["nvidia-container-cli: mount error: open failed: /sys/fs/cgroup/devices/system.slice/containerd.service/kubepods-podab.slice/devices.allow: no such file or directory"]
  card-too-old-for-image: ["nvidia-container-cli.real: requirement error: unsatisfied condition: arch>=7.0"]
  image-too-old-for-program: ["nvidia-kubevirt-gpu-device-plugin: /lib64/libc.so.6: version `GLIBC_2.32' not found"]
  nfd-config-invalid: ['"error while running" err="failed to parse config file: error converting YAML to JSON"']
  validator-finds-no-driver: ['level=warning msg="failed to validate the driver, retrying after 5 seconds"']
  runtime-not-on-path: ["unable to load containerd config: failed to run command chroot [/host containerd config dump]: exit status 127"]
  profiles-read-only: ["createContainer hook #6: mkdirat etc/nvidia/nvidia-application-profiles-rc.d: read-only file system"]
  hook-failed-under-crun: ["container create failed: error executing hook `/usr/local/nvidia/toolkit/nvidia-cdi-hook` (exit code: 1)"]
  dra-finds-no-driver: ["/driver-root (/run/nvidia/driver on host): nvidia-smi: not found, libnvidia-ml.so.1: not found, current contents: []."]
healthy:
  - "nvidiaGPUManager.CheckDevicePaths() failed: stat /dev/nvidiactl: no such file or directory\ndevice-plugin registered with the kubelet"
  - "Failed to parse GPU config file /etc/nvidia/gpu_config.json: unable to read gpu config file /etc/nvidia/gpu_config.json: no such file or directory"
  - ""
  - "W0101 10:00:00.1 1 devices.go:77] Ignoring error getting device memory: Not Supported"
  - "W0101 10:00:00.1 1 resource.go:60] Ignoring error getting memory info for device: failed to get memory info for device: Not Supported"
  - "Detected non-NVML platform: could not load NVML library: libnvidia-ml.so.1: cannot open shared object file\nDetected Tegra platform"
  - "Detected non-Tegra platform: /sys/devices/soc0/family file not found"
  - '"failOnInitError": true,'
  - "No devices are configured for MPS sharing; Waiting indefinitely."
  - "MPS sharing is not supported for MIG devices; skipping daemon creation"
  - "Failed to start plugin: error waiting for MPS daemon: exit status 1\nRegistered device plugin for 'nvidia.com/gpu' with Kubelet"
  - "Could not register device plugin: context deadline exceeded\nRegistered device plugin for 'nvidia.com/gpu' with Kubelet"
  - '"unable to get vGPU devices" err="entire PCI configuration is not read for device 0000:00:1e.0"'
  - 'Failed to resolve owner references: pods "a" is forbidden: User "system:serviceaccount:a:b" cannot get resource "pods"'
  - "Could not locate /dev/nvidia-modeset: pattern /dev/nvidia-modeset not found"
  - "Could not create symlink: symlink /dev/nvidia-caps/nvidia-cap91 /host-dev-char/239:91: file exists"
  - "Error signaling containerd, attempt 1/6: unable to dial: dial unix /runtime/sock-dir/containerd.sock: connect: connection refused"
  - "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n| NVIDIA-SMI 580.95.05    Driver Version: 580.95.05 |"
  - "W: Temporary failure resolving 'developer.download.nvidia.com'\nDone, now waiting for signal"
  - "Not collecting DCP metrics: This request is serviced by a module of DCGM that is not currently loaded"
  - "Not collecting NvSwitch metrics; no fields to watch for device type: 3"
  - "dcgm-exporter doesn't have sufficient privileges to expose profiling metrics."
  - "Neither --kubeconfig nor --master was specified.  Using the inClusterConfig.  This might not work."
  - "No pre-installed driver detected on the host: failed to find an executable 'nvidia-smi' on the host"
  - "waiting for nvidia container stack to be setup"
  - "GPU resources are not yet discovered by the node, retry: 1"
