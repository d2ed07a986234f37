/* What an administrator sets on a card. Unloading the module loses it. */
#include "sim.h"

enum { MILLIWATTS = 1000, LEAST_WATTS = 100, MOST_WATTS = 400 };

/* The daemon turns it on for all cards, and one card can then be told otherwise. */
int nvmlDeviceGetPersistenceMode(Handle card, int *mode) {
    *mode = *attribute(card, "persistence") ? atoi(attribute(card, "persistence")) : is_locked(SIM "/persistence");
    return OK;
}
int nvmlDeviceSetPersistenceMode(Handle card, int mode) {
    set_attribute(card, "persistence", !!mode == is_locked(SIM "/persistence") ? "" : mode ? "1" : "0");
    return OK;
}

static int set_number(Handle card, const char *name, unsigned value) {
    char text[16];
    snprintf(text, sizeof text, "%u", value);
    set_attribute(card, name, text);
    return OK;
}

int nvmlDeviceGetComputeMode(Handle card, int *mode) { *mode = atoi(attribute(card, "compute_mode")); return OK; }
int nvmlDeviceSetComputeMode(Handle card, int mode) { return set_number(card, "compute_mode", mode); }

enum { LEAST_LIMIT = 187, MOST_LIMIT, DEFAULT_LIMIT, CURRENT_LIMIT, REQUESTED_LIMIT = 192, UNSIGNED_INT = 1 };
typedef struct { unsigned id, scope; long long time, latency; int type, result; unsigned long long value; } Field;
typedef struct { unsigned version; unsigned char scope; unsigned milliwatts; } PowerValue;

int nvmlDeviceGetPowerManagementMode(Handle card, int *mode) { *mode = 1; return OK; }
int nvmlDeviceSetPowerManagementLimit_v2(Handle card, PowerValue *value) { return set_number(card, "power_limit", value->milliwatts); }

int nvmlDeviceGetFieldValues(Handle card, int count, Field *fields) {
    for (Field *field = fields; field < fields + count; field++) {
        int is_set = field->id == CURRENT_LIMIT || field->id == REQUESTED_LIMIT;
        int is_known = !field->scope && (is_set || (field->id >= LEAST_LIMIT && field->id <= DEFAULT_LIMIT));
        field->type = UNSIGNED_INT;
        field->result = is_known ? OK : nvlink_field(card, field->id, field->scope, &field->value);
        if (!is_known) continue;
        field->value = (is_set ? atoi(attribute(card, "power_limit")) : 0) ?: (field->id == LEAST_LIMIT ? LEAST_WATTS : MOST_WATTS) * MILLIWATTS;
    }
    return OK;
}
