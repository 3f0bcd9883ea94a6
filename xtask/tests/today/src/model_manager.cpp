#include "../thirdparty/json.hpp"

static bool sd_backend_is(const char* backend, const char* name) { return *backend == *name; }

long available_bytes(const char* backend, long free_bytes, long total_bytes) {
    if (free_bytes > total_bytes && sd_backend_is(backend, "Vulkan")) {
        return 0;
    }
    return free_bytes;
}
