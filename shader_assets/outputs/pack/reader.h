// A set's modules, read from its `.pack` file. Several threads may call the const functions at once.
class Pack {
public:
    // Reads a file, which is closed again at once.
    explicit Pack(const std::filesystem::path& path);
    // Reads from memory, which must stay as it is while the pack lives.
    Pack(const void* data, std::size_t size);
    Pack(const Pack&) = delete;
    Pack& operator=(const Pack&) = delete;
    ~Pack();

    // Whether the pack was opened. If not, `error` says why, and every lookup gives null.
    explicit operator bool() const noexcept;
    // Why opening failed, or else why the last lookup that gave null did.
    std::string error() const;

    // The module with this path in the set, without `.spv`, or null. It is unpacked on first use, and stays
    // until `release` or the pack's end.
    const Module* find(const char* name) const noexcept;
    // The same for an index below `module_count`. The modules are sorted by name.
    const Module* at(std::size_t index) const noexcept;
    // Frees the modules that have been unpacked, as when all pipelines are made. Their `words` are null until
    // they are found again.
    void release() noexcept;

    // For the variant lookups: gives null, and has `error` name the shader and each axis with its value.
    template <class... Asked>
    const Module* no_variant(const char* shader, const Asked&... asked) const noexcept {
        return lacks(std::string("variant of `") + shader + "` with " + listed(asked...));
    }

private:
    template <class Value, class... Rest>
    static std::string listed(const char* axis, const Value& value, const Rest&... rest) {
        std::string text = std::string(axis) + " = " + std::string(value.data(), value.size());
        if constexpr (sizeof...(rest) > 0) text += ", " + listed(rest...);
        return text;
    }
    const Module* lacks(const std::string& what) const noexcept;

    struct State;
    std::unique_ptr<State> state;
};
