/* Starting, the devices that a process sees, and their contexts. */
#include <sys/stat.h>
#include <unistd.h>
#include "cuda_sim.h"

Device devices[MAX_GPUS];
int device_count;
__thread Device *current;

#define REQUIRE_DEVICE(ordinal) \
    if (!device_count) return NOT_INITIALIZED; \
    if ((ordinal) < 0 || (ordinal) >= device_count) return INVALID_DEVICE

static int has_mig_on(Handle card) { return atoi(attribute(card, "mig_current")); }

/* The instance at this slot, or with -1 the first. */
static Handle find_instance(Handle card, int wanted) {
    Instance slots[MAX_SLOTS];
    load_instances(card, slots);
    for (int start = 0; start < MAX_SLOTS; start++)
        if (slots[start].has_compute && (wanted < 0 || wanted == start)) return INSTANCE(card, start);
    return 0;
}

/* By an index, or by the UUID of a card or an instance. */
static Handle find_device(const char *name) {
    for (int gpu = 0, index = 0; gpu < MAX_GPUS; gpu++) {
        Handle card = CARD(gpu);
        if (!*attribute(card, "name")) continue;
        int is_card = *name >= '0' && *name <= '9' ? atoi(name) == index++ : !strncmp(name, "GPU-", 4) && !strcmp(name + 4, attribute(card, "uuid"));
        if (is_card) return has_mig_on(card) ? find_instance(card, -1) : card;
        if (strlen(name) == 40 && !strncmp(name, "MIG-", 4) && !strncmp(name + 4, attribute(card, "uuid"), 35)) return find_instance(card, name[39] - '0');
    }
    return 0;
}

/* The list ends at the first name that is no device. A process that can see a MIG instance sees only that one. */
static int list_devices(void) {
    char names[2048];
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    int count = 0;
    snprintf(names, sizeof names, "%s", visible ?: "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15");
    for (char *name = strtok(names, ","); name && count < MAX_GPUS; name = strtok(NULL, ",")) {
        Handle handle = find_device(name);
        if (!handle && visible) break;
        if (IS_INSTANCE(handle)) return devices[0].handle = handle, 1;
        if (handle) devices[count++].handle = handle;
    }
    return count;
}

int cuInit(unsigned flags) {
    while (!access(SIM "/cuda-hangs", F_OK)) sleep(1);
    if (!*read_file(SIM "/driver_version")) return NO_DEVICE;
    /* Like the real one, it has nvidia-uvm loaded and its device file made on demand. */
    if (!access(SIM "/uvm-will-not-load", F_OK)) return UNKNOWN;
    mkdir("/sys/module/nvidia_uvm", 0755);
    make_device("/dev/nvidia-uvm");
    if (!access(SIM "/cuda-not-ready", F_OK) || (*read_file(SIM "/board") && !is_locked(SIM "/fabric"))) return SYSTEM_NOT_READY;
    if (!device_count) device_count = list_devices();
    return device_count ? OK : NO_DEVICE;
}

int cuGetErrorName(int code, const char **name) {
#define NAMED(error) case error: *name = "CUDA_ERROR_" #error; return OK
    switch (code) {
    case OK: *name = "CUDA_SUCCESS"; return OK;
    NAMED(INVALID_VALUE); NAMED(OUT_OF_MEMORY); NAMED(NOT_INITIALIZED); NAMED(NO_DEVICE); NAMED(INVALID_DEVICE);
    NAMED(INVALID_CONTEXT); NAMED(PEER_ACCESS_UNSUPPORTED); NAMED(INVALID_HANDLE); NAMED(PEER_ACCESS_ALREADY_ENABLED);
    NAMED(SYSTEM_NOT_READY); NAMED(UNKNOWN);
    }
    *name = NULL;
    return INVALID_VALUE;
}
int cuGetErrorString(int code, const char **text) { return cuGetErrorName(code, text); }
int cuDriverGetVersion(int *version) { *version = atoi(read_file(SIM "/cuda_version")); return OK; }

int cuDeviceGetCount(int *count) { *count = device_count; return device_count ? OK : NOT_INITIALIZED; }
int cuDeviceGet(int *device, int ordinal) { REQUIRE_DEVICE(ordinal); *device = ordinal; return OK; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { REQUIRE_DEVICE(device); *bytes = MEMORY_BYTES; return OK; }

int cuDeviceGetName(char *text, int size, int device) {
    REQUIRE_DEVICE(device);
    snprintf(text, size, "%s", attribute(devices[device].handle, "name"));
    return OK;
}
int cuDeviceGetPCIBusId(char *text, int size, int device) {
    REQUIRE_DEVICE(device);
    snprintf(text, size, "0000:%02lX:00.0", strtoul(attribute(devices[device].handle, "bus_id") + 5, NULL, 16));
    return OK;
}

/* The first version gives an instance its card's UUID. */
int cuDeviceGetUuid(unsigned char *bytes, int device) {
    REQUIRE_DEVICE(device);
    const char *text = attribute(devices[device].handle, "uuid");
    for (int i = 0; i < 16; i++, text += 2) {
        if (*text == '-') text++;
        sscanf(text, "%2hhx", bytes + i);
    }
    return OK;
}
int cuDeviceGetUuid_v2(unsigned char *bytes, int device) {
    int result = cuDeviceGetUuid(bytes, device);
    if (result == OK && IS_INSTANCE(devices[device].handle)) bytes[15] = (bytes[15] & 0xf0) | START(devices[device].handle);
    return result;
}

int cuDeviceGetAttribute(int *value, int which, int device) {
    enum { INTEGRATED = 18, COMPUTE_MODE = 20, MEMORY_CLOCK_KHZ = 36, MEMORY_BUS_BITS = 37, MAJOR = 75, MINOR = 76 };
    REQUIRE_DEVICE(device);
    Handle handle = devices[device].handle;
    int eighths = IS_INSTANCE(handle) ? instance_at(handle).profile.size : 8;
    switch (which) {
    case INTEGRATED: *value = 0; return OK;
    case COMPUTE_MODE: *value = atoi(attribute(handle, "compute_mode")); return OK;
    case MEMORY_CLOCK_KHZ: *value = atoi(attribute(handle, "memory_mhz")) * 1000; return OK;
    case MEMORY_BUS_BITS: *value = atoi(attribute(handle, "memory_bus_bits")) * eighths / 8; return OK;
    case MAJOR: *value = atoi(attribute(handle, "compute_capability")); return OK;
    case MINOR: *value = atoi(strchr(attribute(handle, "compute_capability"), '.') + 1); return OK;
    }
    return INVALID_VALUE;
}

/* Cards with a display port cannot reach each other's memory. */
int are_peers(Device *one, Device *other) {
    return one != other && !has_display_port(one->handle) && !has_display_port(other->handle);
}
int cuDeviceCanAccessPeer(int *can, int device, int peer) {
    REQUIRE_DEVICE(device);
    REQUIRE_DEVICE(peer);
    *can = are_peers(devices + device, devices + peer);
    return OK;
}

static int is_context(Device *context) { return context >= devices && context < devices + device_count && context->memory; }

/* A context holds its card. The primary one is not made current by being retained. */
int cuDevicePrimaryCtxRetain(Device **context, int device) {
    REQUIRE_DEVICE(device);
    *context = devices + device;
    if ((*context)->memory) return OK;
    hold(devices[device].handle);
    (*context)->memory = malloc(MEMORY_BYTES);
    return (*context)->memory ? OK : OUT_OF_MEMORY;
}
int cuCtxCreate_v2(Device **context, unsigned flags, int device) {
    int result = cuDevicePrimaryCtxRetain(context, device);
    if (result == OK) current = *context;
    return result;
}
int cuCtxDestroy_v2(Device *context) {
    if (!is_context(context)) return INVALID_CONTEXT;
    free_all_memory(context);
    free(context->memory);
    *context = (Device){context->handle};
    if (current == context) current = NULL;
    return OK;
}
int cuDevicePrimaryCtxRelease_v2(int device) { REQUIRE_DEVICE(device); return cuCtxDestroy_v2(devices + device); }
int cuCtxSetCurrent(Device *context) {
    if (context && !is_context(context)) return INVALID_CONTEXT;
    current = context;
    return OK;
}
int cuCtxGetCurrent(Device **context) { *context = current; return OK; }
int cuCtxSynchronize(void) { return current ? OK : INVALID_CONTEXT; }

int cuCtxEnablePeerAccess(Device *peer, unsigned flags) {
    if (!current || !is_context(peer)) return INVALID_CONTEXT;
    if (!are_peers(current, peer)) return PEER_ACCESS_UNSUPPORTED;
    unsigned bit = 1u << (peer - devices);
    if (current->enabled_peers & bit) return PEER_ACCESS_ALREADY_ENABLED;
    current->enabled_peers |= bit;
    return OK;
}
