/* Loading a module makes no device file. The library makes those that it needs, but not CUDA's /dev/nvidia-uvm. */
#include <sys/stat.h>
#include <unistd.h>
#include "sim.h"

static int is_container(void) { return access(SIM, W_OK) != 0; } /* which has only the files that it was given */

/* A GPU instance's capability has this number, and its compute instance's has the next. */
static int mig_minor(int gpu, int instance) { return 3 + 2 * (gpu * (MAX_SLOTS + 1) + instance); }

static const char *capability(int minor) {
    static __thread char path[48];
    snprintf(path, sizeof path, "/dev/nvidia-caps/nvidia-cap%d", minor);
    return path;
}

int may_see_instance(Handle card, int start) {
    return !is_container() || !access(MIG_MONITOR, F_OK) || !access(capability(mig_minor(GPU(card), start + 1)), F_OK);
}

static void make_capabilities(int gpu) {
    Instance slots[MAX_SLOTS];
    load_instances(CARD(gpu), slots);
    for (int start = 0; start < MAX_SLOTS; start++) {
        if (slots[start].exists) make_device(capability(mig_minor(gpu, start + 1)));
        if (slots[start].has_compute) make_device(capability(mig_minor(gpu, start + 1) + 1));
    }
}

/* What the module lists in /proc: the device number of every MIG instance that there could be. */
static void list_mig_minors(void) {
    if (mkdir("/proc/driver/nvidia-caps", 0755)) return;
    FILE *list = fopen("/proc/driver/nvidia-caps/mig-minors", "w");
    if (!list) return;
    fputs("config 1\nmonitor 2\n", list);
    for (int gpu = 0; gpu < MAX_GPUS; gpu++)
        for (int instance = 0; instance <= MAX_SLOTS; instance++) {
            int minor = mig_minor(gpu, instance);
            fprintf(list, "gpu%d/gi%d/access %d\ngpu%d/gi%d/ci0/access %d\n", gpu, instance, minor, gpu, instance, minor + 1);
        }
    fclose(list);
}

void make_device_files(void) {
    int is_forbidden = !access(SIM "/no-device-files", F_OK); /* as by NVreg_ModifyDeviceFiles=0 */
    if (is_container() || is_forbidden) return;
    make_device("/dev/nvidiactl");
    mkdir("/dev/nvidia-caps", 0755);
    make_device(MIG_MONITOR);
    for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
        char path[32];
        snprintf(path, sizeof path, "/dev/nvidia%d", gpu);
        if (!*attribute(CARD(gpu), "name")) continue;
        make_device(path);
        make_capabilities(gpu);
    }
    list_mig_minors();
}
