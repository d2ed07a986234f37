/* MIG: the mode, placement rules, and instances. A compute instance always fills its GPU instance. */
#include <stddef.h>
#include "sim.h"

typedef struct { unsigned start, size; } Placement;
typedef struct {
    unsigned version, id, peer_to_peer, slices, most, multiprocessors, copy, decoder, encoder, jpeg, ofa;
    unsigned long long memory;
    char name[96];
} GpuProfileInfo;
typedef struct { unsigned version, id, slices, most, multiprocessors, copy, decoder, encoder, jpeg, ofa; char name[96]; } ComputeProfileInfo;
typedef struct { Handle card; unsigned id, profile_id; Placement placement; } GpuInstanceInfo;
typedef struct { Handle card, gpu_instance; unsigned id, profile_id; Placement placement; } ComputeInstanceInfo;

static int is_enabled(Handle card) { return atoi(attribute(card, "mig_current")); }

int nvmlDeviceGetMigMode(Handle card, unsigned *current, unsigned *pending) {
    if (!*attribute(card, "mig_profiles")) return NOT_SUPPORTED;
    *current = is_enabled(card);
    *pending = atoi(attribute(card, "mig_pending"));
    return OK;
}

/* Ampere needs a reset to change mode. Where it cannot have one, the change stays pending. */
int nvmlDeviceSetMigMode(Handle card, unsigned mode, int *activation) {
    if (!*attribute(card, "mig_profiles")) return NOT_SUPPORTED;
    int needs_reset = atoi(attribute(card, "compute_capability")) == 8, changes = (int)mode != is_enabled(card);
    if (changes && !needs_reset && (is_held(card) || *attribute(card, "instances"))) return IN_USE;
    set_attribute(card, "mig_pending", mode ? "1" : "0");
    *activation = !changes ? OK : is_held(card) ? IN_USE : needs_reset && atoi(attribute(card, "passthrough")) ? NOT_SUPPORTED : OK;
    if (changes && *activation == OK) {
        set_attribute(card, "mig_current", mode ? "1" : "0");
        set_attribute(card, "instances", "");
    }
    return OK;
}

static int find_profile(Handle card, unsigned id, Profile *found) {
    Profile profiles[16];
    for (int i = load_profiles(card, profiles) - 1; i >= 0; i--)
        if (profiles[i].id == id) return *found = profiles[i], 1;
    return 0;
}

static int fits(const Instance *slots, const Profile *profile, unsigned start) {
    unsigned alike = 0;
    for (unsigned other = 0; other < MAX_SLOTS; other++) {
        if (!slots[other].exists) continue;
        if (other < start + profile->size && start < other + slots[other].profile.size) return 0;
        alike += slots[other].profile.id == profile->id;
    }
    return start < MAX_SLOTS && strchr(profile->starts, '0' + start) && alike < profile->most;
}

int nvmlDeviceGetGpuInstanceProfileInfoV(Handle card, unsigned number, GpuProfileInfo *info) {
    Profile profiles[16];
    for (int i = is_enabled(card) ? load_profiles(card, profiles) - 1 : -1; i >= 0; i--) {
        Profile p = profiles[i];
        if (p.number != number) continue;
        *info = (GpuProfileInfo){info->version, p.id, 0, p.slices, p.most, p.multiprocessors, p.copy, p.decoder, p.encoder, p.jpeg, p.ofa, p.memory};
        snprintf(info->name, sizeof info->name, "MIG %s", p.name);
        return OK;
    }
    return NOT_SUPPORTED;
}

/* The first version of each of the two profile structures lacks the version and the name. */
int nvmlDeviceGetGpuInstanceProfileInfo(Handle card, unsigned number, void *first_version) {
    GpuProfileInfo info = {0};
    int result = nvmlDeviceGetGpuInstanceProfileInfoV(card, number, &info);
    if (result != OK) return result;
    struct { unsigned counts[10]; unsigned long long memory; } plain = {.memory = info.memory};
    memcpy(plain.counts, (char *)&info + offsetof(GpuProfileInfo, id), sizeof plain.counts);
    memcpy(first_version, &plain, sizeof plain);
    return OK;
}

int nvmlDeviceGetGpuInstancePossiblePlacements_v2(Handle card, unsigned id, Placement *placements, unsigned *count) {
    Profile profile;
    if (!find_profile(card, id, &profile)) return NOT_SUPPORTED;
    *count = strlen(profile.starts);
    for (unsigned i = 0; placements && i < *count; i++) placements[i] = (Placement){profile.starts[i] - '0', profile.size};
    return OK;
}

int nvmlDeviceGetGpuInstanceRemainingCapacity(Handle card, unsigned id, unsigned *count) {
    Profile profile;
    Instance slots[MAX_SLOTS];
    if (!find_profile(card, id, &profile)) return NOT_SUPPORTED;
    load_instances(card, slots);
    *count = 0;
    for (unsigned start = 0; start < MAX_SLOTS; start++)
        if (fits(slots, &profile, start)) slots[start] = (Instance){1, 0, profile}, ++*count;
    return OK;
}

int nvmlDeviceCreateGpuInstanceWithPlacement(Handle card, unsigned id, const Placement *placement, Handle *instance) {
    Profile profile;
    Instance slots[MAX_SLOTS];
    if (!is_enabled(card) || !find_profile(card, id, &profile)) return NOT_SUPPORTED;
    load_instances(card, slots);
    if (!fits(slots, &profile, placement->start)) return INSUFFICIENT_RESOURCES;
    /* A fault to inject: the card refuses an instance at the slot that this file names. */
    const char *faulty = attribute(card, "faulty_slot");
    if (*faulty && atoi(faulty) == (int)placement->start) return INSUFFICIENT_RESOURCES;
    slots[placement->start] = (Instance){1, 0, profile};
    save_instances(card, slots);
    *instance = INSTANCE(card, placement->start);
    return OK;
}

/* Without a placement the first free one is taken, so the order of creation matters, as on a card. */
int nvmlDeviceCreateGpuInstance(Handle card, unsigned id, Handle *instance) {
    int result = INSUFFICIENT_RESOURCES;
    for (unsigned start = 0; start < MAX_SLOTS && result == INSUFFICIENT_RESOURCES; start++)
        result = nvmlDeviceCreateGpuInstanceWithPlacement(card, id, &(Placement){start, 0}, instance);
    return result;
}

int nvmlDeviceGetGpuInstances(Handle card, unsigned id, Handle *instances, unsigned *count) {
    Instance slots[MAX_SLOTS];
    load_instances(card, slots);
    *count = 0;
    for (int start = 0; start < MAX_SLOTS; start++)
        if (slots[start].exists && slots[start].profile.id == id) instances[(*count)++] = INSTANCE(card, start);
    return OK;
}

int nvmlDeviceGetGpuInstanceById(Handle card, unsigned id, Handle *instance) {
    if (id < 1 || id > MAX_SLOTS) return NOT_FOUND;
    *instance = INSTANCE(card, id - 1);
    return instance_at(*instance).exists ? OK : NOT_FOUND;
}

int nvmlGpuInstanceGetInfo(Handle instance, GpuInstanceInfo *info) {
    Profile profile = instance_at(instance).profile;
    *info = (GpuInstanceInfo){CARD_OF(instance), START(instance) + 1, profile.id, {START(instance), profile.size}};
    return OK;
}

static int store(Handle instance, int exists, int has_compute) {
    Instance slots[MAX_SLOTS];
    load_instances(instance, slots);
    slots[START(instance)].exists = exists;
    slots[START(instance)].has_compute = has_compute;
    save_instances(instance, slots);
    return OK;
}

int nvmlGpuInstanceDestroy(Handle instance) { return instance_at(instance).has_compute ? IN_USE : store(instance, 0, 0); }

/* NVML numbers the compute profiles of 1, 2, 3, 4 and 7 slices from 0 to 4. */
static unsigned compute_profile(Handle instance) {
    unsigned slices = instance_at(instance).profile.slices;
    return slices == 7 ? 4 : slices - 1;
}

int nvmlGpuInstanceGetComputeInstanceProfileInfoV(Handle instance, unsigned number, unsigned engines, ComputeProfileInfo *info) {
    Profile p = instance_at(instance).profile;
    if (number != compute_profile(instance)) return NOT_SUPPORTED;
    *info = (ComputeProfileInfo){info->version, number, p.slices, 1, p.multiprocessors, p.copy, p.decoder, p.encoder, p.jpeg, p.ofa};
    snprintf(info->name, sizeof info->name, "MIG %s", strtok(p.name, "+"));
    return OK;
}

int nvmlGpuInstanceGetComputeInstanceProfileInfo(Handle instance, unsigned number, unsigned engines, void *first_version) {
    ComputeProfileInfo info = {0};
    size_t start = offsetof(ComputeProfileInfo, id);
    int result = nvmlGpuInstanceGetComputeInstanceProfileInfoV(instance, number, engines, &info);
    if (result == OK) memcpy(first_version, (char *)&info + start, offsetof(ComputeProfileInfo, name) - start);
    return result;
}

int nvmlGpuInstanceGetComputeInstanceById(Handle instance, unsigned id, Handle *compute) {
    *compute = instance;
    return id == 0 && instance_at(instance).has_compute ? OK : NOT_FOUND;
}

int nvmlGpuInstanceGetComputeInstanceRemainingCapacity(Handle instance, unsigned id, unsigned *count) {
    *count = !instance_at(instance).has_compute;
    return OK;
}

int nvmlGpuInstanceCreateComputeInstance(Handle instance, unsigned id, Handle *compute) {
    *compute = instance;
    return instance_at(instance).has_compute ? INSUFFICIENT_RESOURCES : store(instance, 1, 1);
}

int nvmlGpuInstanceGetComputeInstances(Handle instance, unsigned id, Handle *computes, unsigned *count) {
    *count = id == compute_profile(instance) && instance_at(instance).has_compute;
    if (*count) computes[0] = instance;
    return OK;
}

int nvmlComputeInstanceGetInfo_v2(Handle compute, ComputeInstanceInfo *info) {
    *info = (ComputeInstanceInfo){CARD_OF(compute), compute, 0, compute_profile(compute), {0, instance_at(compute).profile.slices}};
    return OK;
}

int nvmlComputeInstanceDestroy(Handle compute) { return is_held(compute) ? IN_USE : store(compute, 1, 0); }
