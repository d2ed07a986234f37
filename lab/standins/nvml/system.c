/* The library as a whole: starting, versions, finding cards. */
#include <limits.h>
#include <unistd.h>
#include "sim.h"

/* Cards that are there and have no driver, or another one, mean that the module is not loaded. */
static int is_unbound(void) {
    char link[PATH_MAX], target[PATH_MAX] = "";
    if (!*attribute(CARD(0), "bus_id")) return 0;
    snprintf(link, sizeof link, SIM "/pci/%s/driver", attribute(CARD(0), "bus_id"));
    return readlink(link, target, sizeof target - 1) < 0 || !strstr(target, "/nvidia");
}

int nvmlInit_v2(void) {
    char library[PATH_MAX];
    while (!access(SIM "/nvml-hangs", F_OK)) sleep(1);
    if (is_unbound()) return DRIVER_NOT_LOADED;
    const char *loaded = read_file(SIM "/driver_version");
    if (!*loaded) return DRIVER_NOT_LOADED;
    /* The packaged library is shadowed by this one, but its version still counts. */
    if (realpath("/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1", library) && strstr(library, "/nvidia/") && !strstr(library, loaded))
        return VERSION_MISMATCH;
    make_device_files();
    return OK;
}
int nvmlInitWithFlags(unsigned flags) { return nvmlInit_v2(); }
int nvmlShutdown(void) { return OK; }

const char *nvmlErrorString(int code) {
    switch (code) {
    case OK: return "Success";
    case INVALID_ARGUMENT: return "Invalid Argument";
    case NOT_SUPPORTED: return "Not Supported";
    case NO_PERMISSION: return "Insufficient Permissions";
    case NOT_FOUND: return "Not Found";
    case DRIVER_NOT_LOADED: return "Driver Not Loaded";
    case GPU_IS_LOST: return "GPU is lost";
    case VERSION_MISMATCH: return "Driver/library version mismatch";
    case IN_USE: return "In use by another client";
    case INSUFFICIENT_RESOURCES: return "Insufficient Resources";
    default: return "Unknown Error";
    }
}

int nvmlSystemGetDriverVersion(char *text, unsigned size) {
    snprintf(text, size, "%s", read_file(SIM "/driver_version"));
    return OK;
}
int nvmlSystemGetNVMLVersion(char *text, unsigned size) {
    int major = atoi(read_file(SIM "/cuda_version")) / 1000;
    snprintf(text, size, "%d.%s", major, read_file(SIM "/driver_version"));
    return OK;
}
int nvmlSystemGetCudaDriverVersion_v2(int *version) {
    *version = atoi(read_file(SIM "/cuda_version"));
    return OK;
}
int nvmlSystemGetCudaDriverVersion(int *version) { return nvmlSystemGetCudaDriverVersion_v2(version); }

/* A card is visible where its device file is, which in a container is only where it was granted. */
static unsigned visible_cards(Handle *cards) {
    unsigned count = 0;
    for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
        char device[32];
        snprintf(device, sizeof device, "/dev/nvidia%d", gpu);
        if (*attribute(CARD(gpu), "name") && !*attribute(CARD(gpu), "init_fails") && !access(device, F_OK)) cards[count++] = CARD(gpu);
    }
    return count;
}
int nvmlDeviceGetCount_v2(unsigned *count) {
    Handle cards[MAX_GPUS];
    *count = visible_cards(cards);
    return OK;
}
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle *card) {
    Handle cards[MAX_GPUS];
    if (index >= visible_cards(cards)) return INVALID_ARGUMENT;
    *card = cards[index];
    return *attribute(*card, "lost") ? GPU_IS_LOST : OK;
}
/* A MIG device's UUID is its card's, with its first slot as the last digit. */
int nvmlDeviceGetHandleByUUID(const char *uuid, Handle *device) {
    Handle cards[MAX_GPUS];
    if (strlen(uuid) != 40) return INVALID_ARGUMENT;
    for (int i = visible_cards(cards) - 1; i >= 0; i--) {
        if (strncmp(uuid + 4, attribute(cards[i], "uuid"), 35)) continue;
        *device = *uuid == 'M' ? INSTANCE(cards[i], uuid[39] - '0') : cards[i];
        return OK;
    }
    return NOT_FOUND;
}
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, Handle *card) {
    Handle cards[MAX_GPUS];
    unsigned domain, bus;
    if (sscanf(bus_id, "%x:%x", &domain, &bus) != 2) return INVALID_ARGUMENT;
    for (int i = visible_cards(cards) - 1; i >= 0; i--) {
        *card = cards[i];
        if (strtoul(attribute(*card, "bus_id") + strlen("0000:"), NULL, 16) == bus) return OK;
    }
    return NOT_FOUND;
}
int nvmlDeviceGetIndex(Handle card, unsigned *index) {
    Handle cards[MAX_GPUS];
    unsigned count = visible_cards(cards);
    for (*index = 0; *index < count; ++*index)
        if (cards[*index] == CARD_OF(card)) return OK;
    return INVALID_ARGUMENT;
}
int nvmlGetExcludedDeviceCount(unsigned *count) { *count = 0; return OK; }

/* An undocumented table: a size, then functions. nvidia-smi finds cards and processes, and resets a card, through it. */
static int nothing_to_report(Handle first, unsigned *count) {
    if (first >> 16 == 1 && (Handle)count > 1UL << 20) *count = 0;
    return OK;
}

/* The card's attribute `process` holds a pid and its MiB, which count for as long as that process lives. */
typedef struct { unsigned pid; unsigned long long bytes; unsigned gpu_instance, compute_instance; unsigned long long protected_bytes; char name[4096]; } Process;
static int compute_processes(Handle card, unsigned *count, Process *processes) {
    unsigned pid, mebibytes;
    char path[32];
    nothing_to_report(card, count);
    if (card >> 16 != 1 || sscanf(attribute(card, "process"), "%u %u", &pid, &mebibytes) != 2) return OK;
    snprintf(path, sizeof path, "/proc/%u/comm", pid);
    if (!*read_file(path)) return OK;
    *processes = (Process){pid, (unsigned long long)mebibytes << 20, -1, -1};
    strcpy(processes->name, read_file(path));
    *count = 1;
    return OK;
}

/* nvidia-smi 535 asks three questions before a reset. These answers lead it to reset_card, for one card at a time. */
static int not_supported(void) { return NOT_SUPPORTED; }
static int may_reset_singly(int *answer) {
    *answer = 1;
    return OK;
}

int nvmlInternalGetExportTable(const void ***table, const void *id) {
    static const void *functions[512] = {(void *)sizeof functions};
    for (int slot = 1; slot < 512; slot++) functions[slot] = nothing_to_report;
    functions[13] = reset_card;
    functions[32] = not_supported; /* sends the driver a command: NV2080_CTRL_CMD_GSP_GET_FEATURES */
    functions[81] = nvmlDeviceGetHandleByIndex_v2;
    functions[169] = may_reset_singly;
    functions[197] = not_supported; /* takes only the card */
    functions[213] = compute_processes;
    *table = functions;
    return OK;
}
