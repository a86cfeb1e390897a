// Given a pack and the folder of its modules, prints median microseconds: to read one module's file, to open
// the pack, to get a module from a pack just opened, and to get each in the order of their names.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <vector>

#include "demo_pack.h"

using namespace demo::vulkan1_3::pack;

template <class Work>
void measure(std::vector<double>& times, Work work) {
    const auto start = std::chrono::steady_clock::now();
    if (!work()) std::exit(1);
    times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
}

bool read_file(const std::string& path) {
    std::FILE* file = std::fopen(path.c_str(), "rb");
    std::vector<char> bytes(std::filesystem::file_size(path));
    const bool is_whole = std::fread(bytes.data(), 1, bytes.size(), file) == bytes.size();
    return std::fclose(file) == 0 && is_whole;
}

int main(int, char** arguments) {
    std::vector<double> times[4];
    std::vector<std::string> names;
    const Pack listed(arguments[1]), in_order(arguments[1]);
    for (std::size_t n = 0; n < module_count; ++n) names.push_back(listed.at(n)->name);
    for (const std::string& name : names) {
        const std::string path = std::string(arguments[2]) + "/" + name + ".spv";
        std::optional<Pack> pack;
        measure(times[0], [&] { return read_file(path); });
        measure(times[1], [&] { return bool(pack.emplace(arguments[1])); });
        measure(times[2], [&] { return pack->find(name.c_str()); });
        measure(times[3], [&] { return in_order.find(name.c_str()); });
    }
    for (auto& column : times) {
        std::sort(column.begin(), column.end());
        std::printf("%f\n", column[column.size() / 2]);
    }
}
