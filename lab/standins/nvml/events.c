/* Events, by which NVIDIA's device plugin learns that a card is unhealthy. A process has one set of them. */
#include <unistd.h>
#include "sim.h"

enum { XID_ERROR = 8, FALLEN_OFF_THE_BUS = 79, NO_INSTANCE = -1, STEP_MILLISECONDS = 500 };
typedef struct { Handle card; unsigned long long type, data; unsigned gpu_instance, compute_instance; } Event;

static Hold holds[MAX_GPUS];
static int is_watched[MAX_GPUS], is_reported[MAX_GPUS];

/* nvidia-smi gives up unless it can make an event set. */
int nvmlEventSetCreate(Handle *set) { *set = 1; return OK; }

int nvmlEventSetFree(Handle set) {
    for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
        if (is_watched[gpu]) close(holds[gpu].device), close(holds[gpu].lock);
        is_watched[gpu] = is_reported[gpu] = 0;
    }
    return OK;
}

/* nvidia-smi would watch too, and print the events among its output. It runs without the plugin's variable. */
int nvmlDeviceGetSupportedEventTypes(Handle card, unsigned long long *types) {
    *types = XID_ERROR;
    return getenv("CONFIG_FILE") ? OK : NOT_SUPPORTED;
}

/* Whoever watches a card holds it. */
int nvmlDeviceRegisterEvents(Handle card, unsigned long long types, Handle set) {
    int gpu = GPU(card);
    if (is_watched[gpu]) return OK;
    holds[gpu] = hold(card);
    is_watched[gpu] = 1;
    return OK;
}

int nvmlEventSetWait_v2(Handle set, Event *event, unsigned milliseconds) {
    for (unsigned waited = 0; waited < milliseconds; waited += STEP_MILLISECONDS) {
        for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
            char marker[64];
            snprintf(marker, sizeof marker, SIM "/gpu%d/unhealthy", gpu);
            if (!is_watched[gpu] || is_reported[gpu] || access(marker, F_OK)) continue;
            is_reported[gpu] = 1;
            *event = (Event){CARD(gpu), XID_ERROR, FALLEN_OFF_THE_BUS, NO_INSTANCE, NO_INSTANCE};
            return OK;
        }
        usleep(STEP_MILLISECONDS * 1000);
    }
    return TIMEOUT;
}
