/* Reading and writing the cards' state. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include "sim.h"

/* The text without its last newline, valid until the next call; empty if there is no such file. */
const char *read_file(const char *path) {
    static __thread char text[2048];
    FILE *file = fopen(path, "r");
    size_t length = file ? fread(text, 1, sizeof text - 1, file) : 0;
    if (file) fclose(file);
    text[length && text[length - 1] == '\n' ? length - 1 : length] = 0;
    return text;
}

const char *attribute(Handle card, const char *name) {
    char path[128];
    snprintf(path, sizeof path, SIM "/gpu%d/%s", GPU(card), name);
    return read_file(path);
}

void set_attribute(Handle card, const char *name, const char *value) {
    char path[128];
    snprintf(path, sizeof path, SIM "/gpu%d/%s", GPU(card), name);
    FILE *file = fopen(path, "w");
    if (!file) return;
    fprintf(file, "%s\n", value);
    fclose(file);
}

/* Whether a running process has an exclusive lock on the file. */
int is_locked(const char *path) {
    int file = open(path, O_RDONLY), locked = file >= 0 && flock(file, LOCK_SH | LOCK_NB) != 0;
    close(file);
    return locked;
}

/* Every container has its own copy of a device file, so a client holds a card by a shared lock on its folder. */
static int open_card(Handle card) {
    char path[64];
    snprintf(path, sizeof path, SIM "/gpu%d", GPU(card));
    return open(path, O_RDONLY | O_CLOEXEC);
}

Hold hold(Handle card) {
    char path[32];
    snprintf(path, sizeof path, "/dev/nvidia%d", GPU(card));
    Hold held = {open(path, O_RDONLY | O_CLOEXEC), open_card(card)};
    flock(held.lock, LOCK_SH);
    return held;
}

int is_held(Handle card) {
    int folder = open_card(card), held = flock(folder, LOCK_EX | LOCK_NB) != 0;
    close(folder);
    return held;
}

/* CDI and the toolkit hand over only character devices. These have /dev/null's numbers. */
void make_device(const char *path) {
    if (!mknod(path, S_IFCHR, makedev(1, 3))) chmod(path, 0666);
}

int has_display_port(Handle card) { return !strcmp(attribute(card, "pci_class"), "0x030000"); }

int is_nvlink_up(Handle card, int link) {
    int is_alone = !*read_file(SIM "/board") && !*attribute(CARD(1), "name");
    int is_ampere_with_mig = atoi(attribute(card, "compute_capability")) == 8 && atoi(attribute(card, "mig_current"));
    if (is_alone || is_ampere_with_mig || link >= atoi(attribute(card, "nvlinks"))) return 0;
    const char *dead = attribute(card, "dead_nvlink");
    return !*dead || atoi(dead) != link;
}

int active_nvlinks(Handle card) {
    int count = 0;
    for (int link = atoi(attribute(card, "nvlinks")) - 1; link >= 0; link--) count += is_nvlink_up(card, link);
    return count;
}

int load_profiles(Handle card, Profile *profiles) {
    const char *text = attribute(card, "mig_profiles");
    int used;
    Profile *p = profiles;
    while (sscanf(text, "%23s %u %u %u %u %11s %u %u %u %u %u %u %u %u%n", p->name, &p->id, &p->number, &p->slices,
                  &p->size, p->starts, &p->most, &p->memory, &p->multiprocessors, &p->copy, &p->decoder, &p->encoder,
                  &p->jpeg, &p->ofa, &used) == 14)
        text += used, p++;
    return p - profiles;
}

/* One line per instance: profile name, start, and whether it has a compute instance. */
void load_instances(Handle card, Instance *slots) {
    Profile profiles[16];
    int count = load_profiles(card, profiles), start, has_compute, used;
    char name[24];
    memset(slots, 0, MAX_SLOTS * sizeof *slots);
    for (const char *text = attribute(card, "instances"); sscanf(text, "%23s %d %d%n", name, &start, &has_compute, &used) == 3; text += used)
        for (int i = 0; i < count; i++)
            if (!strcmp(profiles[i].name, name)) slots[start] = (Instance){1, has_compute, profiles[i]};
}

void save_instances(Handle card, const Instance *slots) {
    char text[512] = "";
    for (int start = 0; start < MAX_SLOTS; start++)
        if (slots[start].exists)
            sprintf(text + strlen(text), "%s %d %d\n", slots[start].profile.name, start, slots[start].has_compute);
    set_attribute(card, "instances", text);
}

Instance instance_at(Handle instance) {
    Instance slots[MAX_SLOTS];
    load_instances(instance, slots);
    return slots[START(instance)];
}
