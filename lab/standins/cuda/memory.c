/* Device memory, which really holds what was written, and what copies to, from and within it would cost. */
#include <unistd.h>
#include "cuda_sim.h"

typedef unsigned long long Address; /* on a device: its number above bit 40, so that the host cannot read through it */
typedef struct { Address start; size_t size; } Block;

enum { MAX_BLOCKS = 4096, GRANULE = 512, FULL_WIDTH = 16, STUCK_BYTE = 20 << 20, STUCK_BIT = 0x10 };
#define BASE(device) ((Address)((device) - devices + 1) << 40)
#define DEVICE_AT(address) (devices + ((address) >> 40) - 1)
#define BYTES_AT(address) (DEVICE_AT(address)->memory + ((address) - BASE(DEVICE_AT(address))))
#define EFFICIENCY 0.85 /* the part of a rated figure that a copy reaches */
#define PAGEABLE_SHARE 0.4 /* of that, from host memory that is not pinned */

static Block blocks[MAX_BLOCKS], pinned[MAX_BLOCKS];

static Block *holding(Block *list, Address start, size_t size) {
    for (Block *block = list; block < list + MAX_BLOCKS; block++)
        if (block->size && start >= block->start && start + size <= block->start + block->size) return block;
    return NULL;
}
static int note(Block *list, Address start, size_t size) {
    for (Block *block = list; block < list + MAX_BLOCKS; block++)
        if (!block->size) return *block = (Block){start, size}, OK;
    return OUT_OF_MEMORY;
}
static int forget(Block *list, Address start) {
    Block *block = holding(list, start, 1);
    if (!block || block->start != start) return INVALID_VALUE;
    block->size = 0;
    return OK;
}

int cuMemGetInfo_v2(size_t *available, size_t *total) {
    if (!current) return INVALID_CONTEXT;
    *available = *total = MEMORY_BYTES;
    for (Block *block = blocks; block < blocks + MAX_BLOCKS; block++)
        if (block->size && DEVICE_AT(block->start) == current) *available -= block->size;
    return OK;
}
int cuMemAlloc_v2(Address *address, size_t size) {
    if (!current) return INVALID_CONTEXT;
    if (!size) return INVALID_VALUE;
    if (size > MEMORY_BYTES) return OUT_OF_MEMORY;
    Address start = BASE(current);
    for (int i = 0; i < MAX_BLOCKS; i++)
        if (blocks[i].size && blocks[i].start < start + size && start < blocks[i].start + blocks[i].size) {
            start = (blocks[i].start + blocks[i].size + GRANULE - 1) / GRANULE * GRANULE;
            i = -1;
        }
    if (start + size > BASE(current) + MEMORY_BYTES) return OUT_OF_MEMORY;
    return note(blocks, *address = start, size);
}
int cuMemFree_v2(Address address) { return forget(blocks, address); }
void free_all_memory(Device *device) {
    for (Block *block = blocks; block < blocks + MAX_BLOCKS; block++)
        if (block->size && DEVICE_AT(block->start) == device) block->size = 0;
}

int cuMemAllocHost_v2(void **memory, size_t size) {
    if (!current) return INVALID_CONTEXT;
    *memory = malloc(size);
    return *memory ? note(pinned, (Address)*memory, size) : OUT_OF_MEMORY;
}
int cuMemHostAlloc(void **memory, size_t size, unsigned flags) { return cuMemAllocHost_v2(memory, size); }
int cuMemFreeHost(void *memory) {
    int result = forget(pinned, (Address)memory);
    if (result == OK) free(memory);
    return result;
}

/* The rates are in GB/s, as rated. */
static double number(Device *device, const char *name) { return atof(attribute(device->handle, name)); }
static double memory_rate(Device *device) {
    double eighths = IS_INSTANCE(device->handle) ? instance_at(device->handle).profile.size : 8;
    double rate = 2 * number(device, "memory_mhz") * number(device, "memory_bus_bits") / 8 / 1000 * eighths / 8;
    return number(device, "half_bandwidth") ? rate / 2 : rate;
}
static double bus_rate(Device *device) {
    return number(device, "pcie_rate") * (number(device, "link_width") ?: FULL_WIDTH) / FULL_WIDTH;
}
static double host_rate(Device *device, const void *host, size_t size) {
    return holding(pinned, (Address)host, size) ? bus_rate(device) : bus_rate(device) * PAGEABLE_SHARE;
}
static double outward_rate(Device *device) {
    return active_nvlinks(device->handle) * number(device, "nvlink_rate") ?: bus_rate(device);
}
/* A copy within a card reads and writes each byte. One between cards without peer access goes through the host. */
static double device_rate(Device *to, Device *from) {
    if (to == from) return memory_rate(to) / 2;
    int is_direct = to->enabled_peers >> (from - devices) & 1 || from->enabled_peers >> (to - devices) & 1;
    double out = is_direct ? outward_rate(from) : bus_rate(from) / 2, in = is_direct ? outward_rate(to) : bus_rate(to) / 2;
    return out < in ? out : in;
}

/* The bit is stuck at 1, so a test sees it only with a pattern that has a 0 there. */
static int finish(Device *device, size_t size, double rate) {
    while (number(device, "copy_hangs")) sleep(1);
    if (number(device, "stuck_bit")) device->memory[STUCK_BYTE] |= STUCK_BIT;
    clock_milliseconds += size / (rate * EFFICIENCY * 1e6);
    return OK;
}

#define REQUIRE_MEMORY(address, size) \
    if (!current) return INVALID_CONTEXT; \
    if (!holding(blocks, address, size)) return INVALID_VALUE

int cuMemsetD8_v2(Address to, unsigned char value, size_t count) {
    REQUIRE_MEMORY(to, count);
    memset(BYTES_AT(to), value, count);
    return finish(DEVICE_AT(to), count, memory_rate(DEVICE_AT(to)));
}
int cuMemsetD32_v2(Address to, unsigned value, size_t count) {
    REQUIRE_MEMORY(to, count * 4);
    if (to % 4) return INVALID_VALUE;
    for (unsigned *word = (unsigned *)BYTES_AT(to), *end = word + count; word < end; word++) *word = value;
    return finish(DEVICE_AT(to), count * 4, memory_rate(DEVICE_AT(to)));
}
int cuMemcpyHtoD_v2(Address to, const void *from, size_t size) {
    REQUIRE_MEMORY(to, size);
    memcpy(BYTES_AT(to), from, size);
    return finish(DEVICE_AT(to), size, host_rate(DEVICE_AT(to), from, size));
}
int cuMemcpyDtoH_v2(void *to, Address from, size_t size) {
    REQUIRE_MEMORY(from, size);
    memcpy(to, BYTES_AT(from), size);
    return finish(DEVICE_AT(from), size, host_rate(DEVICE_AT(from), to, size));
}
int cuMemcpyDtoD_v2(Address to, Address from, size_t size) {
    REQUIRE_MEMORY(to, size);
    REQUIRE_MEMORY(from, size);
    memmove(BYTES_AT(to), BYTES_AT(from), size);
    return finish(DEVICE_AT(to), size, device_rate(DEVICE_AT(to), DEVICE_AT(from)));
}
int cuMemcpyPeer(Address to, Device *to_context, Address from, Device *from_context, size_t size) {
    if (DEVICE_AT(to) != to_context || DEVICE_AT(from) != from_context) return INVALID_VALUE;
    return cuMemcpyDtoD_v2(to, from, size);
}

int cuMemcpyHtoDAsync_v2(Address to, const void *from, size_t size, void *stream) { return cuMemcpyHtoD_v2(to, from, size); }
int cuMemcpyDtoHAsync_v2(void *to, Address from, size_t size, void *stream) { return cuMemcpyDtoH_v2(to, from, size); }
int cuMemcpyDtoDAsync_v2(Address to, Address from, size_t size, void *stream) { return cuMemcpyDtoD_v2(to, from, size); }
int cuMemcpyPeerAsync(Address to, Device *to_context, Address from, Device *from_context, size_t size, void *stream) {
    return cuMemcpyPeer(to, to_context, from, from_context, size);
}
