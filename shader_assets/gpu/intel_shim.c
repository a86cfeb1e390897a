// Stands in for an Intel GPU and its kernel driver, i915, so that Mesa's ANV compiles shaders without one.
//
// Mesa has such a shim, but Debian's and Ubuntu's packages leave it out. This one is compiled on first use
// (intel_shim.py), and preloaded into the driver's process. It answers only what ANV asks until it has
// compiled a pipeline, and runs nothing. INTEL_STUB_GPU_DEVICE_ID has the chip's PCI id, in hexadecimal.
//
// It needs no header of libdrm or the kernel. The numbers and layouts are those of drm.h, i915_drm.h and xf86drm.h.
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Each mapping of this file is new memory, which is all that a buffer must be.
#define NODE "/dev/zero"
#define GIB (1ull << 30)

struct pci_bus { uint16_t domain; uint8_t bus, device, function; };
struct pci_device { uint16_t vendor, device, subvendor, subdevice; uint8_t revision; };
struct drm_device { const char **nodes; int available_nodes, bus_type; struct pci_bus *bus; struct pci_device *pci; };

static int device_id(void) {
    const char *id = getenv("INTEL_STUB_GPU_DEVICE_ID");
    return id ? strtol(id, NULL, 16) : 0;
}

int drmGetDevice2(int file, uint32_t flags, struct drm_device **found) {
    static const char *nodes[] = {"", "", NODE};  // The third is the render node.
    static struct pci_bus bus = {.device = 2};
    static struct pci_device pci = {.vendor = 0x8086};
    static struct drm_device device = {nodes, 1 << 2, 0, &bus, &pci};
    pci.device = device_id();
    *found = &device;
    return 0;
}

int drmGetDevices2(uint32_t flags, struct drm_device **found, int most) {
    if (found) drmGetDevice2(-1, flags, found);
    return 1;
}

void drmFreeDevice(struct drm_device **device) {}
void drmFreeDevices(struct drm_device **devices, int count) {}

struct version { int numbers[3]; size_t name_length; char *name; size_t date_length; char *date; size_t text_length; char *text; };

static void tell_version(struct version *version) {
    char *texts[] = {version->name, version->date, version->text};
    for (int index = 0; index < 3; ++index)
        if (texts[index]) memcpy(texts[index], "i915", 4);
    version->name_length = version->date_length = version->text_length = 4;
}

struct parameter { int name, *value; };

static int parameter_value(int name) {
    switch (name) {
    case 4: return device_id();   // CHIPSET_ID
    case 32: return 0;            // REVISION
    case 40: return 4;            // MMAP_GTT_VERSION: buffers are mapped through the device's file.
    case 51: return 19200000;     // CS_TIMESTAMP_FREQUENCY
    default: return 1;            // The others ask whether the kernel has some feature.
    }
}

// One slice of eight subslices. Only the execution units in each subslice affect the compiler, which fits a
// workgroup to them: 8 on Skylake and from Xe2 on, and 16 in between.
static int topology(void *answer) {
    int family = device_id() >> 8, units = family == 0x9a || family == 0x56 || family == 0x7d ? 16 : 8;
    struct { uint16_t flags, slices, subslices, units, subslice_at, subslice_stride, unit_at, unit_stride; uint8_t masks[18]; }
        info = {0, 1, 8, units, 1, 1, 2, units / 8, {1}};
    memset(info.masks + 1, 0xff, sizeof info.masks - 1);
    if (answer) memcpy(answer, &info, sizeof info);
    return sizeof info;
}

static int engines(void *answer) {
    struct { uint32_t count, unused[3]; uint8_t render_engine[56]; } info = {1};
    if (answer) memcpy(answer, &info, sizeof info);
    return sizeof info;
}

// The system's memory and a card's own. The driver of an integrated chip ignores the second.
static int memory_regions(void *answer) {
    struct region { uint16_t class, instance; uint32_t unused; uint64_t size, free, more[8]; };
    struct { uint32_t count, unused[3]; struct region regions[2]; }
        info = {2, {0}, {{0, 0, 0, 8 * GIB, 8 * GIB}, {1, 0, 0, 8 * GIB, 8 * GIB}}};
    int family = device_id() >> 8;
    info.count = family == 0x56 || family == 0xe2 ? 2 : 1;
    if (answer) memcpy(answer, &info, sizeof info);
    return sizeof info;
}

struct query_item { uint64_t name; int32_t length; uint32_t flags; void *answer; };
struct query { uint32_t count, flags; struct query_item *items; };

// A query is asked twice: with a length of 0 to learn the answer's length, and then with room for it.
static int answer_query(struct query_item *item) {
    void *answer = item->length ? item->answer : NULL;
    switch (item->name) {
    case 1: case 6: return topology(answer);  // TOPOLOGY_INFO, GEOMETRY_SUBSLICES
    case 2: return engines(answer);
    case 4: return memory_regions(answer);
    default: return -EINVAL;
    }
}

int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    int group = request >> 8 & 0xff;
    if (group == 'b') return 0;  // A dma-buf's.
    if (group != 'd') return syscall(SYS_ioctl, file, request, argument);

    static _Atomic uint32_t handles;
    uint32_t *words = argument;
    uint64_t *longs = argument;
    struct parameter *parameter = argument;
    struct query *query = argument;
    switch (request & 0xff) {
    case 0x00: tell_version(argument); break;
    case 0x0c: longs[1] = 1; break;                                             // GET_CAP
    case 0x2d: words[2] = dup(file); break;                                     // PRIME_HANDLE_TO_FD
    case 0x46: *parameter->value = parameter_value(parameter->name); break;     // GETPARAM
    case 0x5b: case 0x7c: words[2] = ++handles; break;                          // GEM_CREATE, GEM_CREATE_EXT
    case 0x63: longs[0] = longs[1] = 1ull << 48; break;                         // GEM_GET_APERTURE
    case 0x64: longs[1] = 0; break;                                             // GEM_MMAP_OFFSET
    case 0x6d: case 0xbf: words[0] = ++handles; break;                          // GEM_CONTEXT_CREATE, SYNCOBJ_CREATE
    case 0x73: words[5] = ++handles; break;                                     // GEM_USERPTR
    case 0x74: longs[2] = longs[1] == 3 ? 1ull << 48 : 0; break;                // GEM_CONTEXT_GETPARAM: only GTT_SIZE
    case 0x79:                                                                  // QUERY
        for (uint32_t index = 0; index < query->count; ++index)
            query->items[index].length = answer_query(&query->items[index]);
    }
    return 0;  // Any other request, such as to run commands or to wait for them, is done at once.
}
