// SPDX-License-Identifier: Apache-2.0
/* Stand-in for each of the driver's other modules. */
#include <linux/module.h>

extern int nvidia_is_loaded;
static int *needed __used = &nvidia_is_loaded;

MODULE_VERSION(DRIVER_VERSION);
MODULE_LICENSE("Apache-2.0");
