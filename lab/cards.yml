---
# The cards that a lab node can hold. Add one here, then name it in a fleet file. Rates are in GB/s.
tesla-t4:
  name: Tesla T4
  pci_device: "1eb8"
  pci_class: "0x030200"
  memory_mib: 15360
  compute_capability: "7.5"
  memory_mhz: 5001
  memory_bus_bits: 256
  pcie_rate: 15.75

gtx-1080-ti:
  name: NVIDIA GeForce GTX 1080 Ti
  pci_device: "1b06"
  pci_class: "0x030000"
  memory_mib: 11264
  compute_capability: "6.1"
  memory_mhz: 5505
  memory_bus_bits: 352
  pcie_rate: 15.75

a100-40gb:
  name: NVIDIA A100-SXM4-40GB
  pci_device: "20b0"
  pci_class: "0x030200"
  memory_mib: 40960
  compute_capability: "8.0"
  memory_mhz: 1215
  memory_bus_bits: 5120
  pcie_rate: 31.5
  nvlinks: 12
  nvlink_rate: 25
  # name, id, NVML's profile number, slices, size, starts, most instances, MiB, SM, CE, DEC, ENC, JPEG, OFA
  mig_profiles:
    - 1g.5gb     19 0 1 1 0123456 7  4864 14 1 0 0 0 0
    - 1g.5gb+me  20 7 1 1 0123456 1  4864 14 1 1 0 1 1
    - 1g.10gb    15 9 1 2 0246    4  9984 14 1 1 0 0 0
    - 2g.10gb    14 1 2 2 024     3  9984 28 2 1 0 0 0
    - 3g.20gb     9 2 3 4 04      2 20096 42 3 2 0 0 0
    - 4g.20gb     5 3 4 4 0       1 20096 56 4 2 0 0 0
    - 7g.40gb     0 4 7 8 0       1 40448 98 7 5 0 1 1

h100-80gb:
  name: NVIDIA H100 80GB HBM3
  pci_device: "2330"
  pci_class: "0x030200"
  memory_mib: 81559
  compute_capability: "9.0"
  memory_mhz: 2619
  memory_bus_bits: 5120
  pcie_rate: 63
  nvlinks: 18
  nvlink_rate: 26.562
  mig_profiles:
    - 1g.10gb    19 0 1 1 0123456 7  9984  16 1 1 0 1 0
    - 1g.10gb+me 20 7 1 1 0123456 1  9984  16 1 1 0 1 1
    - 1g.20gb    15 9 1 2 0246    4 20096  26 1 1 0 1 0
    - 2g.20gb    14 1 2 2 024     3 20096  32 2 2 0 2 0
    - 3g.40gb     9 2 3 4 04      2 40448  60 3 3 0 3 0
    - 4g.40gb     5 3 4 4 0       1 40448  64 4 4 0 4 0
    - 7g.80gb     0 4 7 8 0       1 81152 132 8 7 0 7 1

tesla-k80:
  name: Tesla K80
  pci_device: "102d"
  pci_class: "0x030200"
  memory_mib: 11441
  compute_capability: "3.7"
  memory_mhz: 2505
  memory_bus_bits: 384
  pcie_rate: 15.75

tesla-v100:
  name: Tesla V100-PCIE-16GB
  pci_device: "1db4"
  pci_class: "0x030200"
  memory_mib: 16384
  compute_capability: "7.0"
  memory_mhz: 877
  memory_bus_bits: 4096
  pcie_rate: 15.75

quadro-p4000:
  name: Quadro P4000
  pci_device: "1bb1"
  pci_class: "0x030000"
  memory_mib: 8192
  compute_capability: "6.1"
  memory_mhz: 3802
  memory_bus_bits: 256
  pcie_rate: 15.75

b200: # its MIG is not modelled
  name: NVIDIA B200
  pci_device: "2901"
  pci_class: "0x030200"
  memory_mib: 183359
  compute_capability: "10.0"
  memory_mhz: 3996
  memory_bus_bits: 7680
  pcie_rate: 63
  nvlinks: 18
  nvlink_rate: 53.125
