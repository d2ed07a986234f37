/* What a card, or a MIG device on it, says about itself. */
#include <unistd.h>
#include "sim.h"

typedef struct { char short_bus_id[16]; unsigned domain, bus, device, id, subsystem_id; char bus_id[32]; } PciInfo;
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned version; unsigned long long total, reserved, free, used; } Memory2;
typedef struct { unsigned multiprocessors, copy, decoder, encoder, jpeg, ofa, gpu_slices, compute_slices; unsigned long long memory; } Attributes;

int nvmlDeviceGetName(Handle device, char *text, unsigned size) {
    int length = snprintf(text, size, "%s", attribute(device, "name"));
    if (IS_INSTANCE(device)) {
        Profile profile = instance_at(device).profile;
        snprintf(text + length, size - length, " MIG %s", strtok(profile.name, "+"));
    }
    return OK;
}
int nvmlDeviceGetUUID(Handle device, char *text, unsigned size) {
    if (IS_INSTANCE(device)) snprintf(text, size, "MIG-%.35s%d", attribute(device, "uuid"), START(device));
    else snprintf(text, size, "GPU-%s", attribute(device, "uuid"));
    return OK;
}
int nvmlDeviceGetVbiosVersion(Handle card, char *text, unsigned size) {
    snprintf(text, size, "%s", *attribute(card, "vbios") ? attribute(card, "vbios") : "92.00.45.00.03");
    return OK;
}
int nvmlDeviceGetSerial(Handle card, char *text, unsigned size) {
    snprintf(text, size, "13200000%05lu", strtoul(attribute(card, "uuid"), NULL, 16) % 100000);
    return OK;
}
int nvmlDeviceGetMinorNumber(Handle card, unsigned *minor) { *minor = GPU(card); return OK; }

int nvmlDeviceGetPciInfo_v3(Handle card, PciInfo *pci) {
    memset(pci, 0, sizeof *pci);
    sscanf(attribute(card, "bus_id"), "%x:%x:%x", &pci->domain, &pci->bus, &pci->device);
    snprintf(pci->short_bus_id, sizeof pci->short_bus_id, "0000:%02X:00.0", pci->bus & 0xff);
    snprintf(pci->bus_id, sizeof pci->bus_id, "00000000:%02X:00.0", pci->bus);
    pci->id = strtoul(attribute(card, "pci_device"), NULL, 16) << 16 | 0x10de;
    return OK;
}

static unsigned long long total_bytes(Handle device) {
    return (IS_INSTANCE(device) ? instance_at(device).profile.memory : atoll(attribute(device, "memory_mib"))) << 20;
}
/* The memory of a card with MIG on is told only to those who may monitor all of its instances. */
static int is_secret(Handle device) {
    return !IS_INSTANCE(device) && atoi(attribute(device, "mig_current")) && access(MIG_MONITOR, F_OK);
}
int nvmlDeviceGetMemoryInfo(Handle device, Memory *memory) {
    if (is_secret(device)) return NO_PERMISSION;
    *memory = (Memory){total_bytes(device), total_bytes(device), 0};
    return OK;
}
int nvmlDeviceGetMemoryInfo_v2(Handle device, Memory2 *memory) {
    if (is_secret(device)) return NO_PERMISSION;
    *memory = (Memory2){memory->version, total_bytes(device), 0, total_bytes(device), 0};
    return OK;
}

/* Without this, nvidia-smi leaves MIG devices out of its reports. */
int nvmlDeviceGetBAR1MemoryInfo(Handle device, Memory *memory) { return nvmlDeviceGetMemoryInfo(device, memory); }

int nvmlDeviceGetCudaComputeCapability(Handle card, int *major, int *minor) {
    sscanf(attribute(card, "compute_capability"), "%d.%d", major, minor);
    return OK;
}
/* NVIDIA's DRA driver gives up on a card that does not tell these two. */
int nvmlDeviceGetArchitecture(Handle card, unsigned *architecture) {
    enum { KEPLER = 2, MAXWELL, PASCAL, VOLTA, TURING, AMPERE, ADA, HOPPER, BLACKWELL };
    static const unsigned by_major[] = {[3] = KEPLER, [5] = MAXWELL, PASCAL, VOLTA, AMPERE, HOPPER};
    int major, minor;
    nvmlDeviceGetCudaComputeCapability(card, &major, &minor);
    *architecture = major > 9 ? BLACKWELL : by_major[major];
    if (major == 7 && minor == 5) *architecture = TURING;
    if (major == 8 && minor == 9) *architecture = ADA;
    return OK;
}
int nvmlDeviceGetBrand(Handle card, int *brand) {
    enum { GEFORCE = 5, NVIDIA = 14 };
    *brand = strstr(attribute(card, "name"), "GeForce") ? GEFORCE : NVIDIA;
    return OK;
}
/* NVIDIA's plugin asks this whenever it chooses among several whole cards. */
int nvmlDeviceGetTopologyCommonAncestor(Handle card, Handle other, int *level) {
    enum { ONE_HOST_BRIDGE = 30 };
    *level = ONE_HOST_BRIDGE;
    return OK;
}

int nvmlDeviceGetVirtualizationMode(Handle card, int *mode) { *mode = atoi(attribute(card, "passthrough")); return OK; }

int nvmlDeviceIsMigDeviceHandle(Handle device, unsigned *answer) { *answer = IS_INSTANCE(device); return OK; }
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Handle device, Handle *card) { *card = CARD_OF(device); return OK; }
int nvmlDeviceGetGpuInstanceId(Handle device, unsigned *id) { *id = START(device) + 1; return OK; }
int nvmlDeviceGetComputeInstanceId(Handle device, unsigned *id) { *id = 0; return OK; }
int nvmlDeviceGetMaxMigDeviceCount(Handle card, unsigned *count) { *count = *attribute(card, "mig_profiles") ? 7 : 0; return OK; }

int nvmlDeviceGetMigDeviceHandleByIndex(Handle card, unsigned index, Handle *device) {
    Instance slots[MAX_SLOTS];
    load_instances(card, slots);
    for (int start = 0; start < MAX_SLOTS; start++)
        if (slots[start].has_compute && may_see_instance(card, start) && index-- == 0) {
            *device = INSTANCE(card, start);
            return OK;
        }
    return NOT_FOUND;
}
int nvmlDeviceGetAttributes_v2(Handle device, Attributes *attributes) {
    if (!IS_INSTANCE(device)) return NOT_SUPPORTED;
    Profile p = instance_at(device).profile;
    *attributes = (Attributes){p.multiprocessors, p.copy, p.decoder, p.encoder, p.jpeg, p.ofa, p.slices, p.slices, p.memory};
    return OK;
}
