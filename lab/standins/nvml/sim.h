/* A simulated NVML. All state is in files, one per attribute, under SIM (see lab/hardware.py). */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIM "/var/lib/gpu-sim"
#define MIG_MONITOR "/dev/nvidia-caps/nvidia-cap2"
enum { MAX_GPUS = 16, MAX_SLOTS = 8 };
enum {
    OK = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, DRIVER_NOT_LOADED = 9,
    TIMEOUT = 10, GPU_IS_LOST = 15, VERSION_MISMATCH = 18, IN_USE = 19, INSUFFICIENT_RESOURCES = 23,
};

/* A handle names a card, or the instance that starts at one of its memory slots. */
typedef unsigned long Handle;
#define CARD(gpu) (0x10000UL | (gpu) << 8)
#define INSTANCE(card, start) ((card) | 0x80 | (start))
#define CARD_OF(handle) ((handle) & ~0xffUL)
#define GPU(handle) ((int)((handle) >> 8 & 0xff))
#define START(handle) ((int)((handle) & 0x7f))
#define IS_INSTANCE(handle) (((handle) & 0x80) != 0)

typedef struct {
    char name[24], starts[12];
    unsigned id, number, slices, size, most, memory, multiprocessors, copy, decoder, encoder, jpeg, ofa;
} Profile;

/* Indexed by start slot. */
typedef struct { int exists, has_compute; Profile profile; } Instance;

/* The open files of a client that holds a card. */
typedef struct { int device, lock; } Hold;

const char *read_file(const char *path);
const char *attribute(Handle card, const char *name);
void set_attribute(Handle card, const char *name, const char *value);
int is_locked(const char *path);
Hold hold(Handle card);
int is_held(Handle card);
int has_display_port(Handle card);
int is_nvlink_up(Handle card, int link);
int active_nvlinks(Handle card);
int nvlink_field(Handle card, unsigned id, unsigned link, unsigned long long *value);
int reset_card(Handle card);
int nvmlDeviceGetPersistenceMode(Handle card, int *mode);
void make_device(const char *path);
void make_device_files(void);
int may_see_instance(Handle card, int start);
int load_profiles(Handle card, Profile *profiles);
void load_instances(Handle card, Instance *slots);
void save_instances(Handle card, const Instance *slots);
Instance instance_at(Handle instance);
