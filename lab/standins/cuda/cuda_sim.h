/* A simulated libcuda, on the simulated NVML's state. It has memory, copies and events, and runs no kernel.
 * It exports the names that driver 535 does, and of a call with several versions only the current one. */
#include "../nvml/sim.h"

enum {
    INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, NO_DEVICE = 100, INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201, PEER_ACCESS_UNSUPPORTED = 217, INVALID_HANDLE = 400, PEER_ACCESS_ALREADY_ENABLED = 704,
    SYSTEM_NOT_READY = 802, UNKNOWN = 999,
};
/* Every device has this much, so that a test of all of it takes little of the host's memory and time. */
#define MEMORY_BYTES (256UL << 20)

/* A device has one context, which is the Device itself. */
typedef struct { Handle handle; unsigned char *memory; unsigned enabled_peers; } Device;

extern Device devices[MAX_GPUS];
extern int device_count;
extern __thread Device *current;
extern double clock_milliseconds;

int are_peers(Device *one, Device *other);
void free_all_memory(Device *device);
