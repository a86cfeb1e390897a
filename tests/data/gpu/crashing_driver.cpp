// The driver at REAL, but for a module that holds the number MARK, which ends the process. Its last words
// are the version of Vulkan that was asked for.
#include <dlfcn.h>
#include <vulkan/vulkan.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <string_view>

template <class Function>
static Function real(const char* name) {
    return reinterpret_cast<Function>(dlsym(dlopen(REAL, RTLD_NOW), name));
}

static PFN_vkGetDeviceProcAddr realDeviceFunction;
static PFN_vkCreateInstance realCreateInstance;
static uint32_t askedFor;

static VkResult createInstance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* memory, VkInstance* made) {
    askedFor = info->pApplicationInfo->apiVersion;
    return realCreateInstance(info, memory, made);
}

static VkResult createShaderModule(
    VkDevice device, const VkShaderModuleCreateInfo* info, const VkAllocationCallbacks* memory, VkShaderModule* made) {
    if (std::count(info->pCode, info->pCode + info->codeSize / 4, MARK)) {
        std::fprintf(stderr, "Vulkan 1.%u\n", VK_API_VERSION_MINOR(askedFor));
        std::raise(SIGSEGV);
    }
    return PFN_vkCreateShaderModule(realDeviceFunction(device, "vkCreateShaderModule"))(device, info, memory, made);
}

static PFN_vkVoidFunction deviceFunction(VkDevice device, const char* name) {
    if (std::string_view(name) == "vkCreateShaderModule") return PFN_vkVoidFunction(createShaderModule);
    return realDeviceFunction(device, name);
}

extern "C" PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* name) {
    PFN_vkVoidFunction found = real<PFN_vkGetInstanceProcAddr>(__func__)(instance, name);
    if (std::string_view(name) == "vkCreateInstance") {
        realCreateInstance = PFN_vkCreateInstance(found);
        return PFN_vkVoidFunction(createInstance);
    }
    if (std::string_view(name) != "vkGetDeviceProcAddr") return found;
    realDeviceFunction = PFN_vkGetDeviceProcAddr(found);
    return PFN_vkVoidFunction(deviceFunction);
}

extern "C" VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
    return real<VkResult (*)(uint32_t*)>(__func__)(version);
}
