/* NVLink. A card that has links has them up unless it is alone in a node with no switches, or is an A100 with MIG on. */
#include "sim.h"

enum { SPEED_OF_0 = 84, SPEED_OF_6 = 132, COMMON_SPEED = 90, LINK_COUNT = 91, REPLAYS = 161, RECOVERIES, CRC_ERRORS, SPEED, STATE };

int nvmlDeviceGetNvLinkState(Handle card, unsigned link, int *is_active) {
    int links = atoi(attribute(card, "nvlinks"));
    if (!links) return NOT_SUPPORTED;
    *is_active = is_nvlink_up(card, link);
    return (int)link < links ? OK : INVALID_ARGUMENT;
}

int nvlink_field(Handle card, unsigned id, unsigned link, unsigned long long *value) {
    int links = atoi(attribute(card, "nvlinks"));
    switch (id) {
    case LINK_COUNT: *value = links; break;
    case SPEED_OF_0 ... SPEED_OF_0 + 5: case SPEED_OF_6 ... SPEED_OF_6 + 5: /* nvidia-smi 470 asks until it has these */
    case COMMON_SPEED: case SPEED: *value = atof(attribute(card, "nvlink_rate")) * 1000 + 0.5; break;
    case STATE: *value = is_nvlink_up(card, link); break;
    case REPLAYS: case RECOVERIES: case CRC_ERRORS: *value = 0; break;
    default: return NOT_SUPPORTED;
    }
    return links ? OK : NOT_SUPPORTED;
}
