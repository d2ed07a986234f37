/* Loading a module makes no device file. The library makes those that it needs, but not CUDA's /dev/nvidia-uvm. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include "sim.h"

static void make(const char *path) { close(open(path, O_CREAT | O_RDONLY, 0666)); }

/* What the module lists in /proc: the device number of every MIG instance that there could be. */
static void list_mig_minors(void) {
    if (mkdir("/proc/driver/nvidia-caps", 0755)) return;
    FILE *list = fopen("/proc/driver/nvidia-caps/mig-minors", "w");
    if (!list) return;
    int minor = 3;
    fputs("config 1\nmonitor 2\n", list);
    for (int gpu = 0; gpu < MAX_GPUS; gpu++)
        for (int instance = 0; instance <= MAX_SLOTS; instance++, minor += 2)
            fprintf(list, "gpu%d/gi%d/access %d\ngpu%d/gi%d/ci0/access %d\n", gpu, instance, minor, gpu, instance, minor + 1);
    fclose(list);
}

void make_device_files(void) {
    int is_container = access(SIM, W_OK) != 0; /* which has only the files that it was given */
    int is_forbidden = !access(SIM "/no-device-files", F_OK); /* as by NVreg_ModifyDeviceFiles=0 */
    if (is_container || is_forbidden) return;
    make("/dev/nvidiactl");
    for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
        char path[32];
        snprintf(path, sizeof path, "/dev/nvidia%d", gpu);
        if (*attribute(CARD(gpu), "name")) make(path);
    }
    mkdir("/dev/nvidia-caps", 0755);
    make(MIG_MONITOR);
    list_mig_minors();
}
