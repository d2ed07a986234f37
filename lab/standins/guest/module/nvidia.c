// SPDX-License-Identifier: Apache-2.0
/* Stand-in for NVIDIA's module. The kernel loads it for real; a script then hands it the simulated cards. */
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/umh.h>

enum { NVIDIA_MAJOR = 195 };

/* An open device file keeps the module loaded, and a container's device cgroup decides who may open one. */
static const struct file_operations operations = {.owner = THIS_MODULE};

static int tell(char *event) {
    char *command[] = {"/usr/local/lib/lab/driver-event", event, DRIVER_VERSION, NULL};
    char *environment[] = {"PATH=/usr/sbin:/usr/bin", NULL};
    return call_usermodehelper(command[0], command, environment, UMH_WAIT_PROC);
}

int nvidia_is_loaded; /* the other modules need it, as they need the real one's symbols */
EXPORT_SYMBOL(nvidia_is_loaded);

static int __init load(void) {
    if (tell("load")) return -ENODEV;
    return register_chrdev(NVIDIA_MAJOR, "nvidia", &operations);
}

static void __exit unload(void) {
    unregister_chrdev(NVIDIA_MAJOR, "nvidia");
    tell("unload");
}

module_init(load);
module_exit(unload);
MODULE_VERSION(DRIVER_VERSION);
MODULE_LICENSE("Apache-2.0");
