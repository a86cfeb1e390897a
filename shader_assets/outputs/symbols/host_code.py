"""Prints the C++ and the Rust with which a program tells RenderDoc the path of a module's debug twin."""

from string import Template

from shader_assets.kinds import BANNER
from shader_assets.outputs.cpp import syntax as cpp_syntax
from shader_assets.outputs.host.model import SetName
from shader_assets.outputs.rust import syntax as rust_syntax
from shader_assets.spirv.symbol_key import OFFSET, PRIME

_NUMBERS = {"tag": "0x48656670eab25520", "offset": hex(OFFSET), "prime": hex(PRIME)}

_CPP = Template("""\
namespace debug_symbols {

// RenderDoc's RENDERDOC_ShaderDebugMagicValue_truncated.
inline constexpr std::uint64_t tag_name = ${tag}u;

// The path of a module's debug twin within the folder of `symbols_to`. `size` counts words.
inline std::string path(const char* name, const std::uint32_t* words, std::size_t size) {
    std::uint64_t key = ${offset}u;
    for (std::size_t i = 0; i < size; ++i) key = (key ^ words[i]) * ${prime}u;
    std::string text = std::string($folder) + name + '/';
    for (int shift = 60; shift >= 0; shift -= 4) text += "0123456789abcdef"[key >> shift & 15];
    return text + ".spv";
}

#ifdef VK_EXT_debug_utils  // Include Vulkan's header before this one.
// Tells RenderDoc where the twin of `shader` is. Call it before you create a pipeline from `shader`.
// It does nothing unless the instance has VK_EXT_debug_utils.
template <class Instance>
void tag(Instance instance, VkDevice device, VkShaderModule shader, const char* name,
         const std::uint32_t* words, std::size_t size) {
    // vkGetDeviceProcAddr would return a layer's function even if the extension is off.
    const auto set_tag = reinterpret_cast<PFN_vkSetDebugUtilsObjectTagEXT>(
        vkGetInstanceProcAddr(instance, "vkSetDebugUtilsObjectTagEXT"));
    if (!set_tag) return;
    const std::string twin = path(name, words, size);
    const VkDebugUtilsObjectTagInfoEXT info = {
        VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_TAG_INFO_EXT, nullptr, VK_OBJECT_TYPE_SHADER_MODULE,
        (std::uint64_t)shader, tag_name, twin.size(), twin.data()};
    set_tag(device, &info);
}

// The same for a module that `find` has returned.
template <class Instance, class Found>
void tag(Instance instance, VkDevice device, VkShaderModule shader, const Found& found) {
    debug_symbols::tag(instance, device, shader, found.name, found.words, found.size);
}
#endif

}  // namespace debug_symbols
""")

_RUST = Template("""\

/// RenderDoc's `RENDERDOC_ShaderDebugMagicValue_truncated`, for `VkDebugUtilsObjectTagInfoEXT::tagName`.
#[allow(dead_code)]
pub const TAG_NAME: u64 = $tag;

/// The path of a module's debug twin within the folder of `symbols_to`. Its bytes are the tag.
#[allow(dead_code)]
pub fn path(name: &str, words: &[u32]) -> String {
    let step = |key: u64, word: &u32| (key ^ u64::from(*word)).wrapping_mul($prime);
    format!("{}{}/{:016x}.spv", $folder, name, words.iter().fold($offset, step))
}
""")


def cpp(set: SetName) -> bytes:
    """Returns the text of `<set>_symbols.h`. Raises ShaderError if the set's namespace is not valid."""
    body = _CPP.substitute(_NUMBERS, folder=cpp_syntax.string(f"{set.target}/{set.name}/"))
    return cpp_syntax.header(
        set, "SYMBOLS", "#include <cstddef>\n#include <cstdint>\n#include <string>\n", body
    )


def rust(set: SetName) -> bytes:
    """Returns the text of `<set>_symbols.rs`."""
    return (
        BANNER + _RUST.substitute(_NUMBERS, folder=rust_syntax.string(f"{set.target}/{set.name}/"))
    ).encode()
