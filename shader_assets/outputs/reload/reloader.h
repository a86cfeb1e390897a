#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

// Takes edited shaders while the program runs, if the program was built for their layouts.
// One thread at a time may use it.
class Reloader {
public:
    // A module as the program should have it now. It is valid until the next `poll` or `hold`.
    struct Module {
        const char* name;
        const std::uint32_t* words;
        std::uint32_t size;  // in words
        std::size_t byte_size;  // DXIL only
        std::vector<std::string> pipelines;  // those that use it, by their names in shaders.toml
        std::vector<std::uint32_t> function_offsets;  // of a library that has been reloaded  // SPIR-V only
    };

    // A module that is not taken, or the index if that cannot be read.
    struct Kept {
        std::string name, reason;
    };

    struct Changes {
        std::vector<const Module*> modules;
        std::vector<std::string> pipelines;  // those to create again, sorted
        std::vector<Kept> kept;  // given once for each build
    };

    // `out` is the build's output folder, in UTF-8. The first poll gives every module that is not held.
    explicit Reloader(const std::string& out);

    // For a program that starts with the embedded modules: pass `modules`, from the set's _spirv.h.
    template <class Embedded>
    Reloader(const std::string& out, const Embedded* const* embedded) : Reloader(out) {
        for (; *embedded; ++embedded) hold((*embedded)->name, (*embedded)->words, (*embedded)->size);
    }

    Reloader(Reloader&&) noexcept;
    Reloader& operator=(Reloader&&) noexcept;
    ~Reloader();

    // Says which code the program has for a module, such as one from a pack. The words are copied.
    void hold(const char* name, const std::uint32_t* words, std::size_t size);

    // Takes what has been built since the last call. Without a new build, it costs one `stat`.
    Changes poll();

    // The module that was last taken or held under this name, or null.
    const Module* find(const char* name) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};
