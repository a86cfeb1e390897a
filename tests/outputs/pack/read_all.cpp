// Reads packs from standard input, each after its size. For each it prints a line: the error, or else every
// module's size and the sum of its words, or `!` for a module that cannot be had.
#include <cstdio>
#include <vector>

#include "demo_pack.cpp"

using namespace demo::vulkan1_3::pack;

int main() {
    for (std::uint32_t size; std::fread(&size, 4, 1, stdin) == 1; std::puts("")) {
        std::vector<char> data(size);
        if (size && std::fread(data.data(), 1, size, stdin) != size) return 1;
        const Pack pack(data.data(), size);
        if (!pack) {
            if (pack.at(0) || pack.find("notes.txt")) return 2;
            std::printf("%.24s", pack.error().c_str());
        }
        for (std::size_t n = 0; pack && n < module_count; ++n) {
            const Module* module = pack.at(n);
            if (module && pack.find(module->name) != module) return 3;
            std::uint32_t sum = 0;
            for (std::uint32_t i = 0; module && i < module->size; ++i) sum += module->words[i] * (2 * i + 1);
            if (module) std::printf("%zu:%u ", module->byte_size, sum); else std::printf("! ");
        }
    }
}
