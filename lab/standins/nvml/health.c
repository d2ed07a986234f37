/* A card's health. Each attribute here is absent until a fault writes it. */
#include "sim.h"

enum { UNCORRECTED = 1, AGGREGATE = 1, DEVICE_MEMORY = 2, FULL_WIDTH = 16, ALL_CLOCK_REASONS = 0x1ff };

static unsigned number(Handle card, const char *name) { return strtoul(attribute(card, name), NULL, 0); }

int nvmlDeviceGetEccMode(Handle card, int *current, int *pending) { *current = *pending = 1; return OK; }

/* Without an answer for MIG devices, nvidia-smi leaves them out of its reports. */
int nvmlDeviceGetMemoryErrorCounter(Handle device, int kind, int counter, int place, unsigned long long *count) {
    const char *name = counter == AGGREGATE ? "ecc_errors_ever" : "ecc_errors";
    *count = !IS_INSTANCE(device) && kind == UNCORRECTED && place == DEVICE_MEMORY ? number(device, name) : 0;
    return OK;
}
int nvmlDeviceGetTotalEccErrors(Handle card, int kind, int counter, unsigned long long *count) {
    return nvmlDeviceGetMemoryErrorCounter(card, kind, counter, DEVICE_MEMORY, count);
}

int nvmlDeviceGetRemappedRows(Handle card, unsigned *corrected, unsigned *uncorrected, unsigned *pending, unsigned *failed) {
    *corrected = 0;
    *uncorrected = *pending = number(card, "remap_pending");
    *failed = number(card, "remap_failed");
    return OK;
}

/* Driver 535 renamed throttle reasons to event reasons. */
int nvmlDeviceGetSupportedClocksThrottleReasons(Handle card, unsigned long long *reasons) { *reasons = ALL_CLOCK_REASONS; return OK; }
int nvmlDeviceGetCurrentClocksThrottleReasons(Handle card, unsigned long long *reasons) { *reasons = number(card, "clock_reasons"); return OK; }
int nvmlDeviceGetSupportedClocksEventReasons(Handle card, unsigned long long *reasons) { return nvmlDeviceGetSupportedClocksThrottleReasons(card, reasons); }
int nvmlDeviceGetCurrentClocksEventReasons(Handle card, unsigned long long *reasons) { return nvmlDeviceGetCurrentClocksThrottleReasons(card, reasons); }

int nvmlDeviceGetMaxPcieLinkWidth(Handle card, unsigned *lanes) { *lanes = FULL_WIDTH; return OK; }
int nvmlDeviceGetCurrPcieLinkWidth(Handle card, unsigned *lanes) { *lanes = number(card, "link_width") ?: FULL_WIDTH; return OK; }

typedef struct { unsigned gpu, memory; } Utilization;
int nvmlDeviceGetUtilizationRates(Handle card, Utilization *rates) {
    *rates = (Utilization){number(card, "utilization"), 0};
    return number(card, "mig_current") ? NOT_SUPPORTED : OK;
}
