// Polls for each line of its input, and prints what it got. The line `restart` starts as the program did,
// `empty` starts with no module, and a number polls that many times.
#include <demo_reload.h>
#include <demo_spirv.h>

#include <iostream>

using namespace demo::vulkan1_3;

int main(int, char** arguments) {
    Reloader reloader(arguments[1], modules);
    for (std::string line; std::getline(std::cin, line); std::cout << "end" << std::endl) {
        if (line == "restart") reloader = Reloader(arguments[1], modules);
        if (line == "empty") reloader = Reloader(arguments[1]);
        for (int count = std::atoi(line.c_str()); count > 0; --count) {
            const auto changes = reloader.poll();
            for (const auto* module : changes.modules) {
                const auto* found = reloader.find(module->name);
                std::cout << "module\t" << module->name << '\t';
                for (std::uint32_t n = 0; n < found->size; ++n) std::cout << found->words[n] << ' ';
                std::cout << '\t';
                for (const auto offset : module->function_offsets) std::cout << offset << ' ';
                std::cout << '\n';
            }
            for (const auto& name : changes.pipelines) std::cout << "pipeline\t" << name << '\n';
            for (const auto& kept : changes.kept) std::cout << "kept\t" << kept.name << '\t' << kept.reason << '\n';
        }
    }
}
