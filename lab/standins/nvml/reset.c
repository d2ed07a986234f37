/* Resetting a card. It cures what lasts until a reset, and loses what unloading the module would. */
#include <unistd.h>
#include "sim.h"

static const char *const CURED[] = {"ecc_errors", "remap_pending", "unhealthy", "copy_hangs"};
static const char *const LOST[] = {"instances", "compute_mode", "power_limit"};

int reset_card(Handle card) {
    int is_persistent;
    char text[128];
    if (atoi(attribute(card, "passthrough")) || has_display_port(card)) return NOT_SUPPORTED;
    nvmlDeviceGetPersistenceMode(card, &is_persistent);
    if (is_held(card) || is_persistent) return IN_USE;
    for (unsigned i = 0; i < sizeof CURED / sizeof *CURED; i++) {
        snprintf(text, sizeof text, SIM "/gpu%d/%s", GPU(card), CURED[i]);
        unlink(text);
    }
    for (unsigned i = 0; i < sizeof LOST / sizeof *LOST; i++) set_attribute(card, LOST[i], "");
    set_attribute(card, "mig_current", atoi(attribute(card, "mig_pending")) ? "1" : "0");
    return OK;
}
