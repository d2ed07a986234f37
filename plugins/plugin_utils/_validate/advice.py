"""Next steps that several findings share."""

RUN_SITE = "Run site.yml."
READ_KERNEL_LOG = "Read `dmesg | grep NVRM` on the node, then drain and reboot it."
