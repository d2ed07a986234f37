/* Streams and events. Every call is over when it returns, and the clock moves only by what a copy would have taken. */
#include "cuda_sim.h"

typedef struct { Device *context; double milliseconds; int is_recorded; } Event;

double clock_milliseconds;

int cuStreamCreate(void **stream, unsigned flags) { *stream = current; return current ? OK : INVALID_CONTEXT; }
int cuStreamSynchronize(void *stream) { return current ? OK : INVALID_CONTEXT; }
int cuStreamDestroy_v2(void *stream) { return OK; }

int cuEventCreate(Event **event, unsigned flags) {
    if (!current) return INVALID_CONTEXT;
    *event = calloc(1, sizeof **event);
    (*event)->context = current;
    return OK;
}
int cuEventRecord(Event *event, void *stream) {
    if (!event || event->context != (stream ?: current)) return INVALID_HANDLE;
    *event = (Event){event->context, clock_milliseconds, 1};
    return OK;
}
int cuEventSynchronize(Event *event) { return event ? OK : INVALID_HANDLE; }
int cuEventElapsedTime(float *milliseconds, Event *start, Event *end) {
    if (!start || !end || !start->is_recorded || !end->is_recorded) return INVALID_HANDLE;
    *milliseconds = end->milliseconds - start->milliseconds;
    return OK;
}
int cuEventDestroy_v2(Event *event) { free(event); return OK; }
